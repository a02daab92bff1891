check:
  image: python:3.12
  script:
    - pip install -e '.[dev]'
    - scripts/check
