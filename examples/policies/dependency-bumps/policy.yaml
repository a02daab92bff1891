# yaml-language-server: $schema=../../../schema/policy.schema.json
# Merges a dependency bot's minor, patch and digest updates. Anything else is left to a person.
# Try it on your history: forgeonce policy replay --policy policy.yaml
version: 1
reports:
  audit: # Such as osv-scanner's. Nothing is approved without it, so remove it if you run none.
    effects: {warning: challenge, error: block}
rules:
  # No rule can tell whether a digest, checksum or commit belongs to its version, so only the bot may change
  # them. Name your bot's account here, and let nobody else push to its branches.
  - name: from-the-bot
    scope: request
    obligation: trusted
    require: mr.author.endsWith('[bot]')
    message: "Only a dependency bot's requests are merged automatically."

  - name: manifests
    paths: ["**/*.{yaml,yml}", "!.{github,gitea,forgejo}/**"]
    pointers: ["/**/tag", "/**/image/**", "/**/imageName", "/**/version"]
    kinds: [modify]
    obligation: compatible
    require: &routine bump(old, new) in ['minor', 'patch', 'digest']
    otherwise: challenge
    message: &not-routine "{old} to {new} is not a minor, patch or digest update."

  - name: packages
    paths: ["**/package.json", "**/Cargo.toml", "**/{mise,.mise,.mise/config}.toml"]
    pointers: ["/dependencies/*", "/devDependencies/*", "/dev-dependencies/*", "/tools/*"]
    kinds: [modify]
    obligation: compatible
    require: *routine
    otherwise: challenge
    message: *not-routine

  - name: renovate-presets
    paths: ["**/{renovate,.renovaterc}.{json,json5}"]
    pointers: ["/extends/*"]
    kinds: [modify]
    obligation: compatible
    require: *routine
    otherwise: challenge
    message: *not-routine

  - name: terraform
    paths: ["**/*.tf"]
    pointers: ["/module/*/*/version", "/terraform/*/required_providers/*/*/version"]
    kinds: [modify]
    obligation: compatible
    require: *routine
    otherwise: challenge
    message: *not-routine

  # Files with no structure to go by. Only lines that name an image are covered.
  - name: image-lines
    paths: ["**/Dockerfile", "**/*.yaml.j2"]
    format: lines
    kinds: [modify]
    obligation: compatible
    require: old.matches('^ *(FROM|image:) ') && bump(old, new) in ['minor', 'patch', 'digest']
    otherwise: challenge
    message: *not-routine

  # uses: owner/action@v4.1.0, or uses: owner/action@COMMIT # v4.1.0
  - name: actions
    paths: [".{github,gitea,forgejo}/{workflows,actions}/**/*.{yaml,yml}"]
    pointers: ["/jobs/*/uses", "/jobs/*/steps/*/uses", "/runs/steps/*/uses"]
    kinds: [modify]
    obligation: compatible
    require: >-
      [old, new].all(side, side.matches('^[^@]+@[0-9a-f]{40}$'))
        ? old.split('@')[0] == new.split('@')[0] && bump(old_comment, comment) in ['minor', 'patch']
        : comment == old_comment && bump(old, new) in ['minor', 'patch', 'digest']
    otherwise: challenge
    message: *not-routine

  # A tool's downloads change only along with its version, and come from the same place as before.
  - name: mise-lock
    paths: ["**/mise.lock"]
    format: toml
    pointers:
      - /tools/*/0/version
      - /tools/*/0/platforms.*/checksum
      - /tools/*/0/platforms.*/url
      - /tools/*/0/platforms.*/url_api
    kinds: [modify]
    obligation: compatible
    require: >-
      cel.bind(tool, pointer.split('/')[2].replace('~1', '/'),
      cel.bind(was, old_document.tools[tool][0].version,
      cel.bind(now, document.tools[tool][0].version,
        bump(was, now) in ['minor', 'patch'] &&
        (!pointer.endsWith('/url') || new == old.replace(was, now)) &&
        (!pointer.endsWith('/url_api') || regex.replace(new, '[0-9]+$', '') == regex.replace(old, '[0-9]+$', '')))))
    otherwise: challenge
    message: "{old} to {new} does not follow from a minor or patch update of its tool."

merge:
  obligations: [trusted, compatible]
  method: squash
  update: true
