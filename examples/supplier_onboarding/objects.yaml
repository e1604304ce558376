objects:
  - name: supplier
    read: [everyone]
    write: [department:procurement]
    fields: [name, credit_limit, approval_status, erp_id]
    unique: [name]
