policy: policy.yaml
base:
  CODEOWNERS: "/services/ @acme/platform\n"
  OWNERS: "approvers: [admin]\n"
  services/shop/OWNERS: "approvers: [lead]\n"
  services/shop/prod/cart.yaml: "replicas: 2\n"
facts: # What comes from another repository, or from the job.
  quota: {replicas: 8}
  freeze: {active: false}
cases:
  - name: an owner scales up
    mr: &owner {author: lead}
    head: &four
      services/shop/prod/cart.yaml: "replicas: 4\n"
    decision: APPROVE

  - name: somebody else does
    head: *four
    decision: REVIEW
    fails: [owners-change-their-services]

  - name: and an owner approves
    head: *four
    approved_by: [lead]
    decision: APPROVE

  - name: joining OWNERS in the same request does not help
    head:
      <<: *four
      services/shop/OWNERS: "approvers: [lead, author]\n"
    decision: REVIEW
    fails: [owners-change-their-services]

  - name: over the quota
    mr: *owner
    head: &twenty
      services/shop/prod/cart.yaml: "replicas: 20\n"
    decision: REVIEW
    fails: [within-quota]

  - name: over the quota, with a code owner's approval
    mr: *owner
    head: *twenty
    approved_by: [acme/platform]
    decision: APPROVE

  - name: during a freeze
    mr: *owner
    head: *four
    facts: {freeze: {active: true}}
    decision: BLOCK
    fails: [no-freeze]
