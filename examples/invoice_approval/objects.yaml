objects:
  - name: invoice
    read: [key:invoices]
    fields: [title, cents, status]
    source: { type: sql, url: { env: PAUSEGATE_SECRET_BOOKS }, table: invoices, keyType: integer }
