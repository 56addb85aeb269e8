<cpe-list xmlns="http://cpe.mitre.org/dictionary/2.0">
  <cpe-item name="cpe:/a:kubernetes:kubernetes:-">
    <title>A node of the cluster</title>
    <check system="http://oval.mitre.org/XMLSchema/oval-definitions-5" href="cpe-oval.xml">oval:node:def:1</check>
  </cpe-item>
</cpe-list>
