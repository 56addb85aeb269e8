# Cases for `promtool test rules`. Its clock starts at 0, and 2592000 is 30 days.
rule_files: [rules.yaml]
evaluation_interval: 1m
tests:
  - name: a source alerts from 30 days before its end, and a target only if it ends before its source
    interval: 1m
    input_series:
      - {series: 'compliance_certificate_expiry_timestamp_seconds{certificate="ending"}', values: 2595600+0x200}
      - {series: 'compliance_certificate_target_expiry_timestamp_seconds{certificate="ending"}', values: 2595600+0x200}
      - {series: 'compliance_certificate_expiry_timestamp_seconds{certificate="renewed"}', values: 9000000+0x200}
      - {series: 'compliance_certificate_target_expiry_timestamp_seconds{certificate="renewed"}', values: 2595600+0x200}
    alert_rule_test:
      - {eval_time: 59m, alertname: KdcCertificateExpiring, exp_alerts: []}
      - {eval_time: 59m, alertname: KdcCertificateTargetExpiring, exp_alerts: []}
      - eval_time: 61m
        alertname: KdcCertificateExpiring
        exp_alerts:
          - exp_labels: {certificate: ending, severity: warning}
            exp_annotations:
              summary: The source of ending has less than 30 days left
              description: "See: kubectl compliance certificates show ending"
      - eval_time: 80m
        alertname: KdcCertificateTargetExpiring
        exp_alerts:
          - exp_labels: {certificate: renewed, severity: warning}
            exp_annotations:
              summary: A target of renewed has less than 30 days left, and has not been replaced
              description: "See: kubectl compliance certificates show renewed"

  - name: a failure alerts only if it lasts, even across a change of leader
    interval: 1m
    input_series:
      - {series: 'compliance_certificate_ready{certificate="broken",pod="a"}', values: 0+0x10 stale}
      - {series: 'compliance_certificate_ready{certificate="broken",pod="b"}', values: _x11 0+0x20}
      - {series: 'compliance_certificate_ready{certificate="brief",pod="a"}', values: 1+0x10 0+0x8 1+0x10}
    alert_rule_test:
      - eval_time: 18m
        alertname: KdcCertificateNotReady
        exp_alerts:
          - exp_labels: {certificate: broken, severity: warning}
            exp_annotations:
              summary: broken has an unusable source, or does not reach every target
              description: "See: kubectl compliance certificates show broken"

  - name: a controller with no certificates is present, and a stopped one is not
    interval: 1m
    input_series:
      - {series: compliance_certificates, values: 0+0x30 stale}
    alert_rule_test:
      - {eval_time: 30m, alertname: KdcCertificateControllerAbsent, exp_alerts: []}
      - eval_time: 50m
        alertname: KdcCertificateControllerAbsent
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: No leader of the certificate controller is being scraped
              description: "See why with: kubectl get pods -n compliance-operator-system"
