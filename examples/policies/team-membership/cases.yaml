policy: policy.yaml
base:
  teams/payments.yaml: |
    members:
      - {login: lead, role: maintainer}
      - {login: dev-1, role: member}
cases:
  - name: the team adds a member, at the top of the list
    mr: &insider {teams: [acme/payments]}
    head: &joined
      teams/payments.yaml: |
        members:
          - {login: dev-2, role: member}
          - {login: lead, role: maintainer}
          - {login: dev-1, role: member}
    decision: APPROVE

  - name: the team removes a member
    mr: *insider
    head:
      teams/payments.yaml: |
        members:
          - {login: lead, role: maintainer}
    decision: APPROVE

  - name: an outsider adds a member
    mr: {teams: [acme/search]}
    head: *joined
    decision: REVIEW
    fails: [teams-manage-themselves]

  - name: a promotion waits for security
    mr: *insider
    head: &promoted
      teams/payments.yaml: |
        members:
          - {login: lead, role: maintainer}
          - {login: dev-1, role: maintainer}
    decision: REVIEW
    fails: [plain-members-only]

  - name: a promotion that security has approved
    mr: *insider
    head: *promoted
    approved_by: [acme/security]
    decision: APPROVE

  - name: a member who is listed twice
    mr: *insider
    head:
      teams/payments.yaml: |
        members:
          - {login: lead, role: maintainer}
          - {login: dev-1, role: member}
          - {login: lead, role: member}
    decision: REVIEW

  - name: the last maintainer leaves
    mr: *insider
    head:
      teams/payments.yaml: |
        members:
          - {login: dev-1, role: member}
    decision: BLOCK
    fails: [a-maintainer-remains]
