actions: enqueue, allocate, backfill
tiers:
  - plugins:
      - name: priority
      - name: gang
  - plugins:
      - name: predicates
      - name: nodeorder
      - name: healthy-links
      - name: namespace-gpus
        arguments:
          gpus: 8
          exceptions: {nlp: 32}
