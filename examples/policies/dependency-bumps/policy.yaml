# yaml-language-server: $schema=../../../schema/policy.schema.json
version: 1
reports:
  audit:
    effects: {warning: challenge, error: block}
rules:
  # Lock files are not covered: a merge request that changes one is left to a person.
  - name: compatible-upgrade
    paths: ["**/package.json", "**/Cargo.toml"]
    pointers:
      - /dependencies/*
      - /devDependencies/*
      - /dev-dependencies/*
    kinds: [modify]
    obligation: compatible
    # Both are exact versions. The major stays, and below 1.0 the minor too. The rest goes up.
    require: >-
      [old, new].all(v, v.matches('^[0-9]+[.][0-9]+[.][0-9]+$')) &&
      cel.bind(a, old.split('.').map(n, int(n)),
      cel.bind(b, new.split('.').map(n, int(n)),
        b[0] == a[0] && (b[1] == a[1] ? b[2] > a[2] : a[0] > 0 && b[1] > a[1])))
    otherwise: challenge
    message: "{old} to {new} is not a compatible upgrade between exact versions."

merge:
  obligations: [compatible]
  method: squash
