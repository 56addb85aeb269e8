# Cases for `promtool test rules`. Its clock starts at 0, and the rules are rendered with staleAfterHours: 2.
rule_files: [rules.yaml]
evaluation_interval: 1m
tests:
  - name: a scan is stale when its last success is old, or there was none
    interval: 1m
    input_series:
      - {series: 'compliance_last_success_timestamp_seconds{scan="fresh"}', values: 0+60x300}
      - {series: 'compliance_last_success_timestamp_seconds{scan="old"}', values: 3600+0x300}
      - {series: 'compliance_last_success_timestamp_seconds{scan="never"}', values: 0+0x300}
    alert_rule_test:
      - {eval_time: 2h30m, alertname: ComplianceScanStale, exp_alerts: []}
      - eval_time: 3h30m
        alertname: ComplianceScanStale
        exp_alerts:
          - &never
            exp_labels: {scan: never, severity: warning}
            exp_annotations:
              summary: never has had no successful run in 2 hours
              description: "See why with: kubectl describe compliancescan never"
      - eval_time: 4h30m
        alertname: ComplianceScanStale
        exp_alerts:
          - *never
          - exp_labels: {scan: old, severity: warning}
            exp_annotations:
              summary: old has had no successful run in 2 hours
              description: "See why with: kubectl describe compliancescan old"

  - name: a failure outlasts a change of leader, and ends with a good run
    interval: 1m
    input_series:
      - {series: 'compliance_last_run_failed{scan="cis",pod="a"}', values: 1+0x10 stale}
      - {series: 'compliance_last_run_failed{scan="cis",pod="b"}', values: _x11 1+0x9 0+0x9}
      - {series: 'compliance_last_run_failed{scan="stig",pod="a"}', values: 0+0x30}
    alert_rule_test:
      - eval_time: 12m
        alertname: ComplianceScanFailed
        exp_alerts:
          - exp_labels: {scan: cis, severity: warning}
            exp_annotations:
              summary: The latest run of cis has the verdict Error
              description: "See why with: kubectl describe compliancescan cis"
      - {eval_time: 25m, alertname: ComplianceScanFailed, exp_alerts: []}

  - name: new findings and expiring exceptions are counted
    interval: 1m
    input_series:
      - {series: 'compliance_new_findings{scan="cis"}', values: 0 0 3 3}
      - {series: compliance_exceptions_expiring, values: 0 0 2 2}
    alert_rule_test:
      - {eval_time: 1m, alertname: ComplianceScanRegressed, exp_alerts: []}
      - {eval_time: 1m, alertname: ComplianceExceptionsExpiring, exp_alerts: []}
      - eval_time: 3m
        alertname: ComplianceScanRegressed
        exp_alerts:
          - exp_labels: {scan: cis, severity: warning}
            exp_annotations:
              summary: "New findings in cis: 3"
              description: "List them with: kubectl compliance diff cis"
      - eval_time: 3m
        alertname: ComplianceExceptionsExpiring
        exp_alerts:
          - exp_labels: {severity: info}
            exp_annotations:
              summary: "Exceptions that expire within 14 days: 2"
              description: "List them with: kubectl get complianceexceptions"

  - name: overdue findings are one alert for a scan, also while two pods report them
    interval: 1m
    input_series:
      - {series: 'compliance_overdue_findings{scan="cis", severity="high", pod="a"}', values: 0 0 3 3}
      - {series: 'compliance_overdue_findings{scan="cis", severity="high", pod="b"}', values: 0 0 3 3}
      - {series: 'compliance_overdue_findings{scan="cis", severity="low", pod="b"}', values: 0 0 1 1}
    alert_rule_test:
      - {eval_time: 1m, alertname: ComplianceFindingsOverdue, exp_alerts: []}
      - eval_time: 3m
        alertname: ComplianceFindingsOverdue
        exp_alerts:
          - exp_labels: {scan: cis, severity: warning}
            exp_annotations:
              summary: "Overdue findings in cis: at least 4"
              description: "List them with: kubectl compliance report cis --format poam"

  - name: a finding falls due with no run
    interval: 1m
    input_series:
      - {series: 'compliance_overdue_findings{scan="cis", severity="high"}', values: 0x4}
      - {series: 'compliance_overdue_timestamp_seconds{scan="cis"}', values: 120x4}
    alert_rule_test:
      - {eval_time: 1m, alertname: ComplianceFindingsOverdue, exp_alerts: []}
      - eval_time: 3m
        alertname: ComplianceFindingsOverdue
        exp_alerts:
          - exp_labels: {scan: cis, severity: warning}
            exp_annotations:
              summary: "Overdue findings in cis: at least 1"
              description: "List them with: kubectl compliance report cis --format poam"

  - name: a stopped operator is no silence
    interval: 1m
    input_series:
      - {series: compliance_exceptions_expiring, values: 0+0x20 stale}
    alert_rule_test:
      - {eval_time: 30m, alertname: ComplianceOperatorAbsent, exp_alerts: []}
      - eval_time: 40m
        alertname: ComplianceOperatorAbsent
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: No leader of the compliance operator is being scraped
              description: "See why with: kubectl get pods -n compliance-operator-system"

  - name: an archive that stays away is told of, and a short outage is not
    interval: 1m
    input_series:
      - {series: 'compliance_archive_failing{scan="cis",pod="a"}', values: 1+0x10 stale}
      - {series: 'compliance_archive_failing{scan="cis",pod="b"}', values: _x11 1+0x9 0+0x9}
      - {series: 'compliance_archive_failing{scan="stig",pod="a"}', values: 1+0x10 0+0x20}
    alert_rule_test:
      - {eval_time: 10m, alertname: ComplianceArchiveFailing, exp_alerts: []}
      - eval_time: 16m
        alertname: ComplianceArchiveFailing
        exp_alerts:
          - exp_labels: {scan: cis, severity: warning}
            exp_annotations:
              summary: Runs of cis are not reaching the archive
              description: "See why with: kubectl describe compliancescan cis"
      - {eval_time: 22m, alertname: ComplianceArchiveFailing, exp_alerts: []}

  - name: a scan that waits for the archive is told of until it runs again
    interval: 1m
    input_series:
      - {series: 'compliance_archive_backlog_full{scan="cis"}', values: 1+0x10 0+0x9}
      - {series: 'compliance_archive_backlog_full{scan="stig"}', values: 0+0x20}
    alert_rule_test:
      - eval_time: 6m
        alertname: ComplianceArchiveBacklogFull
        exp_alerts:
          - exp_labels: {scan: cis, severity: critical}
            exp_annotations:
              summary: cis starts no run until the archive has taken the older ones
              description: "See what to do with: kubectl describe compliancescan cis"
      - {eval_time: 12m, alertname: ComplianceArchiveBacklogFull, exp_alerts: []}
