name: supplier_onboarding
label: Supplier onboarding
description: Waits for a new supplier's documents and for finance, then creates the supplier in the ERP.
type: record_change
status: active

variables:
  # Not an input: whoever starts a run must not choose where it writes.
  - { name: erpUrl, type: text, defaultValue: "http://127.0.0.1:3950" }

nodes:
  - id: start
    type: start
    label: A supplier is added
    config: { objectName: supplier, triggerType: record-after-insert, businessKey: "{record.id}" }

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
      lockRecord: true
      approvalStatusField: approval_status
      onEmptyApprovers: admin_rescue
      maxRevisions: 3
      binds: [create]
      escalation:
        enabled: true
        timeoutHours: 48
        action: reassign
        escalateTo: approvals_supervisor
        notifySubmitter: true

  - { id: rework, type: approval_revise, label: The buyer corrects the supplier }

  - id: create
    type: http
    label: Create the supplier in the ERP
    config:
      method: POST
      url: "{erpUrl}/suppliers"
      body: { name: "{record.name}", iban: "{iban}", creditLimit: "{record.credit_limit}" }

  - id: keep
    type: update_record
    label: Keep the ERP's id
    config:
      objectName: supplier
      filter: { id: "{record.id}" }
      fields: { erp_id: "{create.response.id}" }

  - { id: done, type: end, label: Onboarded }

  - id: declined
    type: end
    label: Declined
    config: { outcome: refused, message: "Finance declined {record.name}" }

edges:
  - { id: e1, source: start, target: documents }
  - { id: e2, source: documents, target: finance }
  - { id: e3, source: finance, target: create, label: approve }
  - { id: e4, source: finance, target: declined, label: reject }
  - { id: e5, source: finance, target: rework, label: revise }
  - { id: e6, source: rework, target: finance, label: resubmit, type: back }
  - { id: e7, source: create, target: keep }
  - { id: e8, source: keep, target: done }
