# Copy into .gitlab-ci.yml, or include it. Set two CI/CD variables:
#   FORGEONCE_TOKEN    the bot's token, masked and not protected
#   FORGEONCE_GIT_URL  where your clone of forgeonce is, as https://HOST/GROUP/forgeonce.git@REF
forgeonce:
  image: python:3.13
  # A .post job joins your pipelines and never starts one. If you have no other job, remove this line.
  stage: .post
  needs: []
  rules:
    - if: $CI_MERGE_REQUEST_IID || $CI_OPEN_MERGE_REQUESTS
    - if: $CI_COMMIT_BRANCH && $CI_COMMIT_BRANCH != $CI_DEFAULT_BRANCH
  # One publisher at a time for each source branch, and none cancelled in mid-write.
  resource_group: forgeonce-$CI_COMMIT_REF_SLUG
  interruptible: false
  # 75: an outcome is unknown. The next run reads what landed and writes only the rest.
  retry:
    max: 2
    exit_codes: 75
  # Keeps what the linters found on the base, for the next push.
  variables:
    FORGEONCE_CACHE_DIR: $CI_PROJECT_DIR/.forgeonce-cache
  cache:
    key: forgeonce-$CI_COMMIT_REF_SLUG
    paths: [.forgeonce-cache]
    when: always
  before_script:
    - |
      url=${FORGEONCE_GIT_URL:?} clone=$(mktemp -d)
      case $url in *.git@*) ref=${url##*.git@} url=${url%.git@*}.git ;; *) ref=HEAD ;; esac
      git -C "$clone" init --quiet
      git -C "$clone" fetch --quiet --depth 1 "$url" "$ref"
      git -C "$clone" checkout --quiet FETCH_HEAD
      python3 -I "$clone/install.py" "$clone/.venv"
      export PATH="$PATH:$clone/.venv/bin"
    - pip install --quiet ruff
  script:
    # Without `|| exit $?`, runners before 19.1 turn 75 into 1.
    - forgeonce review --exec "ruff=ruff check --no-fix --output-format sarif" --output codequality=code-quality.json || exit $?
  artifacts: {reports: {codequality: code-quality.json}}
