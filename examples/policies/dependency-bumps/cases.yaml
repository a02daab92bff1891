policy: policy.yaml
base:
  web/package.json: |
    {"dependencies": {"express": "4.9.2"}, "scripts": {"test": "node --test"}}
  Cargo.toml: |
    [dependencies]
    rand = "0.8.4"
cases:
  - name: a minor and a patch upgrade
    head: &upgraded
      web/package.json: |
        {"dependencies": {"express": "4.10.0"}, "scripts": {"test": "node --test"}}
      Cargo.toml: |
        [dependencies]
        rand = "0.8.5"
    decision: APPROVE

  - name: the audit did not run
    head: *upgraded
    reports: {}
    decision: REVIEW

  - name: the audit found an error
    head: *upgraded
    reports: {audit: [error]}
    decision: BLOCK

  - name: a major upgrade
    head:
      web/package.json: |
        {"dependencies": {"express": "5.0.0"}, "scripts": {"test": "node --test"}}
    decision: REVIEW
    fails: [compatible-upgrade]

  - name: a minor upgrade below 1.0
    head:
      Cargo.toml: |
        [dependencies]
        rand = "0.9.0"
    decision: REVIEW
    fails: [compatible-upgrade]

  - name: a version becomes a URL
    head:
      web/package.json: |
        {"dependencies": {"express": "https://example.com/4.9.3"}, "scripts": {"test": "node --test"}}
    decision: REVIEW
    fails: [compatible-upgrade]

  - name: an upgrade that brings a script along
    head:
      web/package.json: |
        {"dependencies": {"express": "4.9.3"}, "scripts": {"test": "node --test", "postinstall": "node setup.js"}}
    decision: REVIEW
    fails: []
