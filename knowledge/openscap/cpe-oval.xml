<oval_definitions xmlns="http://oval.mitre.org/XMLSchema/oval-definitions-5" xmlns:c="http://oval.mitre.org/XMLSchema/oval-common-5" xmlns:i="http://oval.mitre.org/XMLSchema/oval-definitions-5#independent">
  <generator>
    <c:schema_version>5.11</c:schema_version>
    <c:timestamp>2026-12-01T00:00:00</c:timestamp>
  </generator>
  <definitions>
    <definition class="inventory" id="oval:node:def:1" version="1">
      <metadata>
        <title>Kubernetes is present</title>
        <description>A kubelet started this pod.</description>
      </metadata>
      <criteria>
        <criterion test_ref="oval:node:tst:1"/>
      </criteria>
    </definition>
  </definitions>
  <tests>
    <i:family_test check="all" comment="Any system" id="oval:node:tst:1" version="1">
      <i:object object_ref="oval:node:obj:1"/>
    </i:family_test>
  </tests>
  <objects>
    <i:family_object id="oval:node:obj:1" version="1"/>
  </objects>
</oval_definitions>
