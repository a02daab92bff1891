# yaml-language-server: $schema=../../../schema/policy.schema.json
version: 1
rules:
  - name: partitions-only-grow
    paths: &topics ["topics/**/*.yaml"]
    pointers: ["/*/partitions"]
    kinds: [add, modify]
    obligation: bounded-change
    require: "type(new) == int && new >= (kind == 'add' ? 1 : old) && new <= 64"
    otherwise: challenge
    message: "Partitions go from {old} to {new}. They may only grow, up to 64."

  - name: retention-keeps-data
    paths: *topics
    pointers: ["/*/retention_days"]
    kinds: [add, modify]
    obligation: bounded-change
    require: "type(new) == int && new >= (kind == 'add' ? 1 : old) && new <= 90"
    otherwise: challenge
    message: "Retention goes from {old} to {new} days. Shortening it deletes data, and 90 is the most."

  - name: three-replicas
    paths: *topics
    pointers: ["/*/replicas"]
    kinds: [add, modify]
    obligation: bounded-change
    require: new == 3
    otherwise: block
    message: "Topics have 3 replicas, not {new}."

  # Names no obligation: it can object to a new topic, and vouches for none of its fields.
  - name: topics-are-complete
    paths: *topics
    pointers: ["/*"]
    kinds: [add]
    require: has(new.partitions) && has(new.replicas) && has(new.retention_days)
    otherwise: challenge
    message: "A new topic needs partitions, replicas and retention_days."

  - name: deleting-a-topic
    paths: *topics
    pointers: ["/*"]
    kinds: [delete]
    obligation: bounded-change
    require: false
    otherwise: require-review
    reviewers: [acme/streaming]
    message: "This deletes the topic {pointer}, with its data."

merge:
  obligations: [bounded-change]
  method: squash
