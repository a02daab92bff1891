# yaml-language-server: $schema=../../../schema/policy.schema.json
# Rules on the whole request. Each makes one thread, however many files change.
version: 1
rules:
  - name: title
    scope: request
    require: >-
      mr.title.matches(r'^(Draft: |WIP: )?(feat|fix|docs|chore)(\([a-z-]+\))?!?: \S')
    otherwise: block
    message: "Start the title with feat:, fix:, docs: or chore:."

  - name: size
    scope: request
    require: mr.additions + mr.deletions <= 400
    message: "More than 400 lines change. Could this be split up?"

  - name: changelog
    scope: request
    paths: ["src/**"] # It applies only if one of these changes.
    require: >-
      'CHANGELOG.md' in mr.files || mr.description.contains('No changelog:')
    otherwise: challenge
    message: "Add an entry to CHANGELOG.md, or write 'No changelog:' and the reason in the description."

  - name: only-the-manual-merges-by-itself
    paths: ["docs/**/*.md"]
    obligation: routine
    require: true

merge:
  obligations: [routine]
