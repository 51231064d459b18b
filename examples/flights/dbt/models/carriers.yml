version: 2

models:
  - name: carriers
    description: A month's flights, with a row for each carrier.
    columns:
      - name: carrier
        data_tests: [unique, not_null]
