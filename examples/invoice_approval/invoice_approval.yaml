name: invoice_approval
label: Invoice approval
description: The controller approves every open invoice, and the director too above 5,000.00. Then it is paid.
type: autolaunched
variables:
  - { name: payment, type: text, isOutput: true }

nodes:
  - { id: start, type: start, label: Start, config: { businessKey: "{record.id}" } }
  - { id: closed, type: end, label: Not open, config: { outcome: refused, message: "The invoice is {record.status}" } }

  - id: controller
    type: approval
    label: Controller
    config: { approvers: [{ type: position, value: finance_controller }] }
  - { id: rework, type: approval_revise, label: The clerk corrects the invoice }
  - id: director
    type: approval
    label: Director
    config: { approvers: [{ type: position, value: finance_director }], distinctFrom: [controller] }

  - id: pay
    type: temporal_activity
    label: Pay
    config:
      name: pay_invoice
      taskQueue: invoices
      idempotent: true
      args: [{ invoice: "{record.id}", cents: "{record.cents}", key: "{$idempotencyKey}" }]
  - { id: keep, type: assignment, label: Keep its id, config: { payment: "{pay.downstreamId}" } }

edges:
  - { id: open, source: start, target: controller, condition: "record.status == 'open'" }
  - { id: not_open, source: start, target: closed, isDefault: true }
  - { id: small, source: controller, target: pay, label: approve, condition: "record.cents <= 500000" }
  - { id: large, source: controller, target: director, label: approve, condition: "record.cents > 500000" }
  - { id: sent_back, source: controller, target: rework, label: revise }
  - { id: resubmitted, source: rework, target: controller, label: resubmit, type: back }
  - { id: approved, source: director, target: pay, label: approve }
  - { id: paid, source: pay, target: keep }
