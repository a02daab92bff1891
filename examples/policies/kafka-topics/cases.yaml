policy: policy.yaml
base:
  topics/shop.yaml: |
    orders: {partitions: 12, replicas: 3, retention_days: 7}
cases:
  - name: more partitions
    head:
      topics/shop.yaml: |
        orders: {partitions: 24, replicas: 3, retention_days: 7}
    decision: APPROVE

  - name: a new topic in a new file
    head:
      topics/billing/invoices.yaml: |
        invoices: {partitions: 6, replicas: 3, retention_days: 30}
    decision: APPROVE

  - name: fewer partitions and a shorter retention
    head:
      topics/shop.yaml: |
        orders: {partitions: 6, replicas: 3, retention_days: 1}
    decision: REVIEW
    fails: [partitions-only-grow, retention-keeps-data]

  - name: a field that no rule covers
    head:
      topics/shop.yaml: |
        orders: {partitions: 24, replicas: 3, retention_days: 7, cleanup: compact}
    decision: REVIEW
    fails: []

  - name: a new topic with one replica
    head:
      topics/cheap.yaml: |
        cheap: {partitions: 1, replicas: 1, retention_days: 1}
    decision: BLOCK
    fails: [three-replicas]

  - name: a new topic that leaves out its replicas
    head:
      topics/cheap.yaml: |
        cheap: {partitions: 1, retention_days: 1}
    decision: REVIEW
    fails: [topics-are-complete]

  - name: a deletion waits for the streaming team
    head: {topics/shop.yaml: null}
    decision: REVIEW
    fails: [deleting-a-topic]

  - name: a deletion that the streaming team has approved
    head: {topics/shop.yaml: null}
    approved_by: [acme/streaming]
    decision: APPROVE
