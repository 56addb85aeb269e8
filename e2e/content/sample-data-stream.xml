<?xml version="1.0" encoding="UTF-8"?>
<!-- A small SCAP 1.3 data stream for tests and demonstrations. It is no benchmark, and its IDs are made up. -->
<ds:data-stream-collection xmlns:ds="http://scap.nist.gov/schema/scap/source/1.2"
    xmlns:xlink="http://www.w3.org/1999/xlink" xmlns:cat="urn:oasis:names:tc:entity:xmlns:xml:catalog"
    id="scap_compliance-operator.sample_collection_nodes" schematron-version="1.3">
  <ds:data-stream id="scap_compliance-operator.sample_datastream_nodes" scap-version="1.3" use-case="CONFIGURATION">
    <ds:checklists>
      <ds:component-ref id="scap_compliance-operator.sample_cref_xccdf" xlink:href="#scap_compliance-operator.sample_comp_xccdf">
        <cat:catalog><cat:uri name="oval.xml" uri="#scap_compliance-operator.sample_cref_oval"/></cat:catalog>
      </ds:component-ref>
    </ds:checklists>
    <ds:checks>
      <ds:component-ref id="scap_compliance-operator.sample_cref_oval" xlink:href="#scap_compliance-operator.sample_comp_oval"/>
    </ds:checks>
  </ds:data-stream>

  <ds:component id="scap_compliance-operator.sample_comp_xccdf" timestamp="2026-01-01T00:00:00">
    <Benchmark xmlns="http://checklists.nist.gov/xccdf/1.2" id="xccdf_compliance-operator.sample_benchmark_Sample_Node_Rules"
        resolved="1" xml:lang="en">
      <status>draft</status>
      <title>Sample node rules (not a STIG)</title>
      <version>1</version>
      <!-- The ID of the operator's default profile, so that a scan written for the STIG runs unchanged. -->
      <Profile id="xccdf_mil.disa.stig_profile_MAC-1_Classified">
        <title>Four file modes and a manual rule</title>
      </Profile>
      <Profile id="xccdf_compliance-operator.sample_profile_ballast">
        <title>The same, and the ballast file</title>
        <select idref="xccdf_compliance-operator.sample_rule_SV-900006r1_rule" selected="true"/>
      </Profile>
      <Group id="xccdf_compliance-operator.sample_group_V-900001">
        <Rule id="xccdf_compliance-operator.sample_rule_SV-900001r1_rule" severity="high">
          <title>The kubelet's credentials are private</title>
          <description>Whoever reads this file can act as the node.</description>
          <fixtext>Run chmod 600 /etc/kubernetes/kubelet.conf.</fixtext>
          <check system="http://oval.mitre.org/XMLSchema/oval-definitions-5">
            <check-content-ref href="oval.xml" name="oval:compliance-operator.sample:def:1"/>
          </check>
        </Rule>
      </Group>
      <Group id="xccdf_compliance-operator.sample_group_V-900002">
        <Rule id="xccdf_compliance-operator.sample_rule_SV-900002r1_rule" severity="high">
          <title>Only root can change the kubelet's configuration</title>
          <description>Whoever writes this file decides who may use the kubelet.</description>
          <fixtext>Run chmod 644 /var/lib/kubelet/config.yaml.</fixtext>
          <check system="http://oval.mitre.org/XMLSchema/oval-definitions-5">
            <check-content-ref href="oval.xml" name="oval:compliance-operator.sample:def:2"/>
          </check>
        </Rule>
      </Group>
      <Group id="xccdf_compliance-operator.sample_group_V-900003">
        <Rule id="xccdf_compliance-operator.sample_rule_SV-900003r1_rule" severity="medium">
          <title>The kubelet's flags are private</title>
          <description>Flags can name credentials. A stock kubeadm node fails this rule.</description>
          <fixtext>Run chmod 600 /var/lib/kubelet/kubeadm-flags.env.</fixtext>
          <check system="http://oval.mitre.org/XMLSchema/oval-definitions-5">
            <check-content-ref href="oval.xml" name="oval:compliance-operator.sample:def:3"/>
          </check>
        </Rule>
      </Group>
      <Group id="xccdf_compliance-operator.sample_group_V-900004">
        <Rule id="xccdf_compliance-operator.sample_rule_SV-900004r1_rule" severity="low">
          <title>The cluster's CA certificate is private</title>
          <description>A stock kubeadm node fails this rule, and the certificate is public, so it suits a waiver.</description>
          <fixtext>Run chmod 600 /etc/kubernetes/pki/ca.crt.</fixtext>
          <check system="http://oval.mitre.org/XMLSchema/oval-definitions-5">
            <check-content-ref href="oval.xml" name="oval:compliance-operator.sample:def:4"/>
          </check>
        </Rule>
      </Group>
      <Group id="xccdf_compliance-operator.sample_group_V-900005">
        <Rule id="xccdf_compliance-operator.sample_rule_SV-900005r1_rule" severity="medium">
          <title>Someone reviews who can log in to the node</title>
          <description>No program can check this. It needs an attestation.</description>
          <fixtext>List the accounts that can log in, and remove those that are not needed.</fixtext>
        </Rule>
      </Group>
      <Group id="xccdf_compliance-operator.sample_group_V-900006">
        <Rule id="xccdf_compliance-operator.sample_rule_SV-900006r1_rule" severity="low" selected="false">
          <title>The ballast file can be read</title>
          <description>Takes as long as hashing /var/lib/ballast does, so a test can hold a scan on one node.</description>
          <fixtext>Remove /var/lib/ballast.</fixtext>
          <check system="http://oval.mitre.org/XMLSchema/oval-definitions-5">
            <check-content-ref href="oval.xml" name="oval:compliance-operator.sample:def:6"/>
          </check>
        </Rule>
      </Group>
    </Benchmark>
  </ds:component>

  <ds:component id="scap_compliance-operator.sample_comp_oval" timestamp="2026-01-01T00:00:00">
    <oval_definitions xmlns="http://oval.mitre.org/XMLSchema/oval-definitions-5"
        xmlns:oval="http://oval.mitre.org/XMLSchema/oval-common-5"
        xmlns:ind="http://oval.mitre.org/XMLSchema/oval-definitions-5#independent"
        xmlns:unix="http://oval.mitre.org/XMLSchema/oval-definitions-5#unix">
      <generator>
        <oval:schema_version>5.11.2</oval:schema_version>
        <oval:timestamp>2026-01-01T00:00:00</oval:timestamp>
      </generator>
      <definitions>
        <definition id="oval:compliance-operator.sample:def:1" version="1" class="compliance">
          <metadata><title>Mode of /etc/kubernetes/kubelet.conf</title><description/></metadata>
          <criteria><criterion test_ref="oval:compliance-operator.sample:tst:1"/></criteria>
        </definition>
        <definition id="oval:compliance-operator.sample:def:2" version="1" class="compliance">
          <metadata><title>Mode of /var/lib/kubelet/config.yaml</title><description/></metadata>
          <criteria><criterion test_ref="oval:compliance-operator.sample:tst:2"/></criteria>
        </definition>
        <definition id="oval:compliance-operator.sample:def:3" version="1" class="compliance">
          <metadata><title>Mode of /var/lib/kubelet/kubeadm-flags.env</title><description/></metadata>
          <criteria><criterion test_ref="oval:compliance-operator.sample:tst:3"/></criteria>
        </definition>
        <definition id="oval:compliance-operator.sample:def:4" version="1" class="compliance">
          <metadata><title>Mode of /etc/kubernetes/pki/ca.crt</title><description/></metadata>
          <criteria><criterion test_ref="oval:compliance-operator.sample:tst:4"/></criteria>
        </definition>
        <definition id="oval:compliance-operator.sample:def:6" version="1" class="compliance">
          <metadata><title>Hash of /var/lib/ballast</title><description/></metadata>
          <criteria><criterion test_ref="oval:compliance-operator.sample:tst:6"/></criteria>
        </definition>
      </definitions>
      <tests>
        <unix:file_test id="oval:compliance-operator.sample:tst:1" version="1" check="all" comment="600 or stricter">
          <unix:object object_ref="oval:compliance-operator.sample:obj:1"/>
          <unix:state state_ref="oval:compliance-operator.sample:ste:600"/>
        </unix:file_test>
        <unix:file_test id="oval:compliance-operator.sample:tst:2" version="1" check="all" comment="644 or stricter">
          <unix:object object_ref="oval:compliance-operator.sample:obj:2"/>
          <unix:state state_ref="oval:compliance-operator.sample:ste:644"/>
        </unix:file_test>
        <unix:file_test id="oval:compliance-operator.sample:tst:3" version="1" check="all" comment="600 or stricter">
          <unix:object object_ref="oval:compliance-operator.sample:obj:3"/>
          <unix:state state_ref="oval:compliance-operator.sample:ste:600"/>
        </unix:file_test>
        <unix:file_test id="oval:compliance-operator.sample:tst:4" version="1" check="all" comment="600 or stricter">
          <unix:object object_ref="oval:compliance-operator.sample:obj:4"/>
          <unix:state state_ref="oval:compliance-operator.sample:ste:600"/>
        </unix:file_test>
        <ind:filehash58_test id="oval:compliance-operator.sample:tst:6" version="1" check="all" check_existence="any_exist" comment="any hash">
          <ind:object object_ref="oval:compliance-operator.sample:obj:6"/>
        </ind:filehash58_test>
      </tests>
      <objects>
        <unix:file_object id="oval:compliance-operator.sample:obj:1" version="1">
          <unix:filepath>/etc/kubernetes/kubelet.conf</unix:filepath>
        </unix:file_object>
        <unix:file_object id="oval:compliance-operator.sample:obj:2" version="1">
          <unix:filepath>/var/lib/kubelet/config.yaml</unix:filepath>
        </unix:file_object>
        <unix:file_object id="oval:compliance-operator.sample:obj:3" version="1">
          <unix:filepath>/var/lib/kubelet/kubeadm-flags.env</unix:filepath>
        </unix:file_object>
        <unix:file_object id="oval:compliance-operator.sample:obj:4" version="1">
          <unix:filepath>/etc/kubernetes/pki/ca.crt</unix:filepath>
        </unix:file_object>
        <ind:filehash58_object id="oval:compliance-operator.sample:obj:6" version="1">
          <ind:filepath>/var/lib/ballast</ind:filepath>
          <ind:hash_type>SHA-256</ind:hash_type>
        </ind:filehash58_object>
      </objects>
      <states>
        <unix:file_state id="oval:compliance-operator.sample:ste:600" version="1">
          <unix:uexec datatype="boolean">false</unix:uexec>
          <unix:gread datatype="boolean">false</unix:gread>
          <unix:gwrite datatype="boolean">false</unix:gwrite>
          <unix:gexec datatype="boolean">false</unix:gexec>
          <unix:oread datatype="boolean">false</unix:oread>
          <unix:owrite datatype="boolean">false</unix:owrite>
          <unix:oexec datatype="boolean">false</unix:oexec>
        </unix:file_state>
        <unix:file_state id="oval:compliance-operator.sample:ste:644" version="1">
          <unix:uexec datatype="boolean">false</unix:uexec>
          <unix:gwrite datatype="boolean">false</unix:gwrite>
          <unix:gexec datatype="boolean">false</unix:gexec>
          <unix:owrite datatype="boolean">false</unix:owrite>
          <unix:oexec datatype="boolean">false</unix:oexec>
        </unix:file_state>
      </states>
    </oval_definitions>
  </ds:component>
</ds:data-stream-collection>
