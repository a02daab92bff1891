policy: policy.yaml
base:
  web/package.json: |
    {"dependencies": {"express": "^4.9.2"}, "scripts": {"test": "node --test"}}
  Cargo.toml: |
    [dependencies]
    rand = "0.8.4"
  apps/cache.yaml: |
    image: {repository: valkey/valkey, tag: 8.0.1-alpine}
  Dockerfile: |
    FROM python:3.12.7-slim
  renovate.json5: |
    {extends: ["github>acme/presets#2.1.0"]} // Shared by all repositories.
  main.tf: |
    module "vpc" {
      source  = "acme/vpc/aws"
      version = "5.1.0"
    }
  .github/workflows/test.yaml: |
    jobs:
      test:
        steps:
          - uses: actions/checkout@1111111111111111111111111111111111111111 # v4.1.0
  mise.lock: |
    [[tools.jq]]
    version = "1.7.1"
    "platforms.linux-x64" = {checksum = "sha256:11", url = "https://example.com/1.7.1/jq"}
cases:
  - name: minor and patch updates in every kind of file
    mr: &bot {author: "renovate[bot]"}
    head: &updated
      web/package.json: |
        {"dependencies": {"express": "^4.10.0"}, "scripts": {"test": "node --test"}}
      Cargo.toml: |
        [dependencies]
        rand = "0.8.5"
      apps/cache.yaml: |
        image: {repository: valkey/valkey, tag: 8.1.0-alpine}
      Dockerfile: |
        FROM python:3.12.8-slim
      renovate.json5: |
        {extends: ["github>acme/presets#2.2.0"]} // Shared by all repositories.
      main.tf: |
        module "vpc" {
          source  = "acme/vpc/aws"
          version = "5.2.0"
        }
      .github/workflows/test.yaml: |
        jobs:
          test:
            steps:
              - uses: actions/checkout@2222222222222222222222222222222222222222 # v4.2.0
      mise.lock: |
        [[tools.jq]]
        version = "1.8.0"
        "platforms.linux-x64" = {checksum = "sha256:22", url = "https://example.com/1.8.0/jq"}
    decision: APPROVE

  - name: the same updates by a person
    head: *updated
    decision: REVIEW
    fails: [from-the-bot]

  - name: the audit did not run
    mr: *bot
    head: *updated
    reports: {}
    decision: REVIEW

  - name: the audit found an error
    mr: *bot
    head: *updated
    reports: {audit: [error]}
    decision: BLOCK

  - name: a major update
    mr: *bot
    head:
      web/package.json: |
        {"dependencies": {"express": "^5.0.0"}, "scripts": {"test": "node --test"}}
    decision: REVIEW
    fails: [packages]

  - name: a minor update below 1.0
    mr: *bot
    head:
      Cargo.toml: |
        [dependencies]
        rand = "0.9.0"
    decision: REVIEW
    fails: [packages]

  - name: an update that brings a script along
    mr: *bot
    head:
      web/package.json: |
        {"dependencies": {"express": "^4.9.3"}, "scripts": {"test": "node --test", "postinstall": "node setup.js"}}
    decision: REVIEW
    fails: []

  - name: an image from elsewhere
    mr: *bot
    head:
      apps/cache.yaml: |
        image: {repository: other/valkey, tag: 8.0.2-alpine}
    decision: REVIEW
    fails: [manifests]

  - name: another variant of an image
    mr: *bot
    head:
      Dockerfile: |
        FROM python:3.12.8-alpine
    decision: REVIEW
    fails: [image-lines]

  - name: a version becomes an expression
    mr: *bot
    head:
      main.tf: |
        module "vpc" {
          source  = "acme/vpc/aws"
          version = var.vpc_version
        }
    decision: REVIEW
    fails: [terraform]

  - name: an action's commit changes under the same version
    mr: *bot
    head:
      .github/workflows/test.yaml: |
        jobs:
          test:
            steps:
              - uses: actions/checkout@2222222222222222222222222222222222222222 # v4.1.0
    decision: REVIEW
    fails: [actions]

  - name: an action's minor update on Gitea
    mr: *bot
    base:
      .gitea/workflows/test.yaml: "jobs: {test: {steps: [{uses: actions/checkout@v4.1.0}]}}"
    head:
      .gitea/workflows/test.yaml: "jobs: {test: {steps: [{uses: actions/checkout@v4.2.0}]}}"
    decision: APPROVE

  - name: a download moves to another host
    mr: *bot
    head:
      mise.lock: |
        [[tools.jq]]
        version = "1.8.0"
        "platforms.linux-x64" = {checksum = "sha256:22", url = "https://example.org/1.8.0/jq"}
    decision: REVIEW
    fails: [mise-lock]

  - name: a checksum changes under the same version
    mr: *bot
    head:
      mise.lock: |
        [[tools.jq]]
        version = "1.7.1"
        "platforms.linux-x64" = {checksum = "sha256:22", url = "https://example.com/1.7.1/jq"}
    decision: REVIEW
    fails: [mise-lock]
