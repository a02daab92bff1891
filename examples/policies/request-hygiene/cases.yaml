policy: policy.yaml
base:
  CHANGELOG.md: "# Changelog\n"
  docs/cart.md: "The cart.\n"
  src/cart.py: "LIMIT = 10\n"
cases:
  - name: a correction to the manual
    mr: {title: "docs: say what the cart is"}
    head: &manual
      docs/cart.md: "The shopping cart.\n"
    decision: APPROVE
    fails: []

  - name: a title with no type
    mr: {title: Update stuff}
    head: *manual
    decision: BLOCK
    fails: [title]

  - name: a large change is remarked on, and no more
    mr: {title: "docs: rewrite the manual", additions: 350, deletions: 51}
    head: *manual
    decision: APPROVE
    fails: [size]

  - name: code with no changelog entry
    mr: {title: "fix(cart): raise the limit"}
    head: &code
      src/cart.py: "LIMIT = 20\n"
    decision: REVIEW
    fails: [changelog]

  - name: code with an entry
    mr: {title: "Draft: fix(cart): raise the limit"}
    head:
      <<: *code
      CHANGELOG.md: "# Changelog\n- A cart holds 20 items.\n"
    decision: REVIEW
    fails: []

  - name: code with a reason to have none
    mr: {title: "chore: raise the limit", description: "No changelog: it is not released yet."}
    head: *code
    decision: REVIEW
    fails: []
