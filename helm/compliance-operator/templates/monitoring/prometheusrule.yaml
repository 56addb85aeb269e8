{{- if .Values.prometheusRule.enabled }}
{{- $hours := int .Values.prometheusRule.staleAfterHours }}
{{- $scan := "{{ $labels.scan }}" }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "compliance-operator.fullname" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- merge (dict) (.Values.prometheusRule.labels | default dict) (include "compliance-operator.labels" . | fromYaml) | toYaml | nindent 4 }}
spec:
  groups:
    # Only the leader has the gauges. max() drops the pod's labels, so a new leader does not raise an alert anew.
    - name: compliance-operator
      rules:
        # A scan that never succeeded has the time 0. `for` leaves its first run room to end.
        - alert: ComplianceScanStale
          expr: time() - max by (scan) (compliance_last_success_timestamp_seconds) > {{ $hours }} * 3600
          for: 1h
          labels: {severity: warning}
          annotations:
            summary: "{{ $scan }} has had no successful run in {{ $hours }} hours"
            description: "See why with: kubectl describe compliancescan {{ $scan }}"
        - alert: ComplianceScanFailed
          expr: max by (scan) (compliance_last_run_failed) == 1
          for: 5m
          labels: {severity: warning}
          annotations:
            summary: "The latest run of {{ $scan }} has the verdict Error"
            description: "See why with: kubectl describe compliancescan {{ $scan }}"
        - alert: ComplianceScanRegressed
          expr: max by (scan) (compliance_new_findings) > 0
          labels: {severity: warning}
          annotations:
            summary: "New findings in {{ $scan }}: {{ "{{ $value }}" }}"
            description: "List them with: kubectl compliance diff {{ $scan }}"
        # The count is the latest run's. The second part is for what falls due after it, or is on a node that it missed.
        - alert: ComplianceFindingsOverdue
          expr: |
            sum by (scan) (max by (scan, severity) (compliance_overdue_findings)) > 0
            or group by (scan) (compliance_overdue_timestamp_seconds < time())
          labels: {severity: warning}
          annotations:
            summary: "Overdue findings in {{ $scan }}: at least {{ "{{ $value }}" }}"
            description: "List them with: kubectl compliance report {{ $scan }} --format poam"
        - alert: ComplianceArchiveFailing
          expr: max by (scan) (compliance_archive_failing) == 1
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: "Runs of {{ $scan }} are not reaching the archive"
            description: "See why with: kubectl describe compliancescan {{ $scan }}"
        - alert: ComplianceArchiveBacklogFull
          expr: max by (scan) (compliance_archive_backlog_full) == 1
          for: 5m
          labels: {severity: critical}
          annotations:
            summary: "{{ $scan }} starts no run until the archive has taken the older ones"
            description: "See what to do with: kubectl describe compliancescan {{ $scan }}"
        - alert: ComplianceExceptionsExpiring
          expr: max(compliance_exceptions_expiring) > 0
          labels: {severity: info}
          annotations:
            summary: "Exceptions that expire within 14 days: {{ "{{ $value }}" }}"
            description: "List them with: kubectl get complianceexceptions"
        # Without this, a stopped operator would silence every alert above.
        - alert: ComplianceOperatorAbsent
          expr: absent(compliance_exceptions_expiring)
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: No leader of the compliance operator is being scraped
            description: "See why with: kubectl get pods -n {{ .Release.Namespace }}"
    {{- if .Values.certificates.enabled }}
    {{- $certificate := "{{ $labels.certificate }}" }}
    {{- $advice := print "See: kubectl compliance certificates show " $certificate | quote }}
    - name: compliance-operator-certificates
      rules:
        - alert: KdcCertificateExpiring
          expr: max by (certificate) (compliance_certificate_expiry_timestamp_seconds) - time() < 30 * 86400
          labels: {severity: warning}
          annotations:
            summary: "The source of {{ $certificate }} has less than 30 days left"
            description: {{ $advice }}
        # Renewing the source does not help a target that is left alone. One that has the source's date has the alert above.
        - alert: KdcCertificateTargetExpiring
          expr: |
            (
              max by (certificate) (compliance_certificate_target_expiry_timestamp_seconds)
              < max by (certificate) (compliance_certificate_expiry_timestamp_seconds)
            ) - time() < 30 * 86400
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: "A target of {{ $certificate }} has less than 30 days left, and has not been replaced"
            description: {{ $advice }}
        - alert: KdcCertificateNotReady
          expr: max by (certificate) (compliance_certificate_ready) == 0
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: "{{ $certificate }} has an unusable source, or does not reach every target"
            description: {{ $advice }}
        - alert: KdcCertificateControllerAbsent
          expr: absent(compliance_certificates)
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: No leader of the certificate controller is being scraped
            description: "See why with: kubectl get pods -n {{ .Release.Namespace }}"
    {{- end }}
{{- end }}
