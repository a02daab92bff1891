# yaml-language-server: $schema=../../../schema/policy.schema.json
version: 1
rules:
  # teams/payments.yaml belongs to the team acme/payments.
  - name: teams-manage-themselves
    paths: &teams ["teams/*.yaml"]
    pointers: ["/members/*"]
    keys: {/members: login}
    obligation: authorised
    require: "'acme/' + file.substring(size('teams/'), size(file) - size('.yaml')) in mr.teams"
    otherwise: require-review
    reviewers: [acme/security]
    message: "Somebody outside the team changes {pointer}."

  - name: plain-members-only
    paths: *teams
    pointers: ["/members/*"]
    obligation: least-privilege
    require: "kind == 'delete' || new == {'login': new.login, 'role': 'member'}"
    otherwise: require-review
    reviewers: [acme/security]
    message: "{new} is more than a plain member."

  - name: a-maintainer-remains
    paths: *teams
    pointers: ["/members"]
    kinds: [add, modify]
    require: new.exists(member, member.role == 'maintainer')
    otherwise: block
    message: "The team would have no maintainer."

merge:
  obligations: [authorised, least-privilege]
  method: squash
