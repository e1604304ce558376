name: supplier_onboarding
label: Supplier onboarding
description: Waits for a supplier's documents and for finance, then creates the supplier in the ERP.
type: autolaunched
status: active

variables:
  - { name: supplier, type: text, isInput: true }
  - { name: creditLimit, type: number, isInput: true, defaultValue: 0 }
  # Not an input: whoever starts a run must not choose where it writes.
  - { name: erpUrl, type: text, defaultValue: "http://127.0.0.1:3950" }
  - { name: supplierId, type: text, isOutput: true }

nodes:
  - { id: start, type: start, label: Start }

  - id: documents
    type: wait
    label: Wait for the supplier's documents
    waitEventConfig: { eventType: signal, signalName: supplier_docs_received }
    inputSchema:
      iban: { type: string, required: true }

  - id: finance
    type: approval
    label: Finance approval
    config:
      behavior: unanimous
      approvers:
        - { type: position, value: finance_controller }

  - id: create
    type: http
    label: Create the supplier in the ERP
    config:
      method: POST
      url: "{erpUrl}/suppliers"
      body: { name: "{supplier}", iban: "{iban}", creditLimit: "{creditLimit}" }

  - id: keep
    type: assignment
    label: Keep the ERP's id
    config:
      assignments: { supplierId: "{create.response.id}" }

  - { id: done, type: end, label: Onboarded }

  - id: declined
    type: end
    label: Declined
    config: { outcome: refused, message: "Finance declined {supplier}" }

edges:
  - { id: e1, source: start, target: documents }
  - { id: e2, source: documents, target: finance }
  - { id: e3, source: finance, target: create, label: approve }
  - { id: e4, source: finance, target: declined, label: reject }
  - { id: e5, source: create, target: keep }
  - { id: e6, source: keep, target: done }
