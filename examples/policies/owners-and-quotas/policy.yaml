# yaml-language-server: $schema=../../../schema/policy.schema.json
# Facts: what a rule needs to know, and the change does not say.
version: 1
facts:
  owners: {nearest: OWNERS, format: yaml}
  quota: {repo: acme/platform, ref: main, file: quotas.yaml}
  freeze: {job: true} # forgeonce review --fact freeze=freeze.json
rules:
  - name: owners-change-their-services
    paths: &services ["services/**/*.yaml"]
    obligation: authorised
    require: mr.author in facts.owners.approvers
    otherwise: require-review
    reviewers_from: facts.owners.approvers

  - name: within-quota
    paths: *services
    pointers: ["/replicas"]
    obligation: bounded
    require: new >= 1 && new <= facts.quota.replicas
    otherwise: require-review
    reviewers_from: codeowners
    message: "{new} replicas are outside the quota."

  - name: no-freeze
    scope: request
    paths: *services
    require: "!facts.freeze.active"
    otherwise: block
    message: "Services are frozen."

merge:
  obligations: [authorised, bounded]
