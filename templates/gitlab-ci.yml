# Copy into .gitlab-ci.yml, or include it. Set two CI/CD variables:
#   FORGEONCE_TOKEN    the bot's token, masked and not protected
#   FORGEONCE_GIT_URL  where your clone of forgeonce is, as https://HOST/GROUP/forgeonce.git@REF
forgeonce:
  image: python:3.13
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  # One publisher at a time for each merge request, and none cancelled in mid-write.
  resource_group: forgeonce-$CI_MERGE_REQUEST_IID
  interruptible: false
  # 75: an outcome is unknown. The next run reads what landed and writes only the rest.
  retry:
    max: 2
    exit_codes: 75
  before_script:
    - pip install --quiet ruff "forgeonce[policy] @ git+${FORGEONCE_GIT_URL:?}"
  script:
    - forgeonce review --exec "ruff=ruff check --output-format sarif"
