{{- define "compliance-operator.requests.variables" }}
- name: decides
  expression: oldObject != null && object.?status.?decision != oldObject.?status.?decision
- name: approves
  expression: variables.decides && object.?status.?decision.?outcome.orValue('') == 'Approved'
- name: asker
  expression: object.spec.requestedBy.split(':')
{{- /* One expression may ask the authorizer only twice. */}}
- name: holdsAskersToken
  expression: >-
    authorizer.group('').resource('pods').namespace(variables.asker[2]).check('create').allowed() ||
    authorizer.group('').resource('serviceaccounts').subresource('token')
    .namespace(variables.asker[2]).name(variables.asker[3]).check('create').allowed()
- name: impersonatesAsker
  expression: >-
    authorizer.group('').resource('serviceaccounts')
    .namespace(variables.asker[2]).name(variables.asker[3]).check('impersonate').allowed()
- name: impersonatesAnyone
  expression: authorizer.group('').resource('users').check('impersonate').allowed()
{{- end }}

{{- define "compliance-operator.requests.rules" }}
- expression: "!variables.writesSpec || oldObject == null || oldObject.spec.requestedBy == variables.user"
  message: only the user who asked may change a request; delete it to ask in your own name
  reason: Forbidden
- expression: "!variables.writesSpec || object.spec.requestedBy == variables.user"
  messageExpression: "'spec.requestedBy must be your own name, ' + variables.user"
  reason: Forbidden
- expression: object.spec.objects.all(each, each.kind != 'Namespace' || each.name == request.namespace)
  message: a request reaches no object outside its namespace
  reason: Forbidden
- expression: >-
    !variables.decides || !variables.isOperator &&
    authorizer.group('compliance.openfuyao.cn').resource('complianceexceptions').check('create').allowed()
  message: only a user who may create ComplianceExceptions decides a request
  reason: Forbidden
- expression: "!variables.decides || object.spec.requestedBy != variables.user"
  message: nobody decides their own request
  reason: Forbidden
{{- /* Whoever can take any name gains nothing by an account's, and may be the only one to approve for a pipeline. */}}
- expression: >-
    !variables.approves || !object.spec.requestedBy.matches('^system:serviceaccount:[^:]+:[^:]+$') ||
    !(variables.holdsAskersToken || variables.impersonatesAsker) || variables.impersonatesAnyone
  message: you can act as the service account that asked, so someone else has to approve this request
  reason: Forbidden
- expression: "!variables.approves || !variables.user.startsWith('system:serviceaccount:' + request.namespace + ':')"
  message: a request is not approved by a service account of its own namespace, since its admins can act as that
  reason: Forbidden
- expression: "!variables.decides || object.?status.?decision.?by.orValue('') == variables.user"
  messageExpression: "'status.decision.by must be your own name, ' + variables.user"
  reason: Forbidden
- expression: "!variables.decides || object.?status.?decision.?generation.orValue(0) == dyn(object.metadata).generation"
  message: the request has changed since the generation that this decision is of
  reason: Forbidden
- expression: "!variables.decides || oldObject.?status.?decision.?generation.orValue(0) != dyn(object.metadata).generation"
  message: the request is already decided
  reason: Forbidden
{{- /* Or a team could have an exception made again that someone has deleted. */}}
- expression: >-
    oldObject == null || variables.isOperator ||
    object.?status.?phase == oldObject.?status.?phase &&
    object.?status.?message == oldObject.?status.?message &&
    object.?status.?exception == oldObject.?status.?exception &&
    object.?status.?observedGeneration == oldObject.?status.?observedGeneration
  message: only the operator writes a request's status, apart from the decision
  reason: Forbidden
{{- end }}

{{- define "compliance-operator.approvals.rules" }}
- expression: "!variables.writesSpec || variables.isOperator || !has(object.spec.approval)"
  message: only the operator writes an exception that has spec.approval; leave that field out to make this one your own
  reason: Forbidden
- expression: "!variables.isOperator || has(object.spec.approval) && (oldObject == null || has(oldObject.spec.approval))"
  message: the operator writes only exceptions that came of a request
  reason: Forbidden
{{- end }}

{{- /* The operator looks for these names, and acts on no request without them. */}}
{{- if include "compliance-operator.takesRequests" . }}
{{- include "compliance-operator.policy" (dict "root" . "name" "requests.compliance.openfuyao.cn"
      "resources" "complianceexceptionrequests, complianceexceptionrequests/status"
      "variables" (include "compliance-operator.requests.variables" .)
      "rules" (include "compliance-operator.requests.rules" .)) }}
{{- include "compliance-operator.policy" (dict "root" . "name" "approvals.compliance.openfuyao.cn"
      "resources" "complianceexceptions" "rules" (include "compliance-operator.approvals.rules" .)) }}
{{- end }}
