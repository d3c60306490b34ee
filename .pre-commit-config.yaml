# The quick checks of `.ci/run lint`. mypy is left to CI, because it needs torch and takes a minute.
repos:
  - repo: local
    hooks:
      - id: ruff-check
        name: ruff check
        entry: ruff check --fix --force-exclude
        language: python
        additional_dependencies: [ruff]
        types_or: [python, pyi]
      - id: ruff-format
        name: ruff format
        entry: ruff format --force-exclude
        language: python
        additional_dependencies: [ruff]
        types_or: [python, pyi, markdown]
      - id: clang-format
        name: clang-format
        entry: clang-format -i
        language: python
        additional_dependencies: [clang-format~=23.1]
        files: \.(h|c|cpp|asc)$
      - id: import-linter
        name: import layers
        entry: env PYTHONPATH=python lint-imports
        language: python
        additional_dependencies: [import-linter>=2.18]
        files: ^(python/|pyproject\.toml$)
        pass_filenames: false
