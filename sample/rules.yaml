# Edit this file while the shop runs: the change applies at once, over the rules in the code.
flow:
  # Checking stock gives way to taking orders.
  - { resource: GET /products/:id/stock, strategy: relate, refResource: POST /orders, count: 8 }
  # To let searches through faster, remove the # below.
  # - { resource: GET /products, count: 200 }

system:
  - maxQueueDelayMs: 150
