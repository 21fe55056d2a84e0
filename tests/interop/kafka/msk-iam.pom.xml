<?xml version="1.0" encoding="UTF-8"?>
<!-- As pom.xml, for AWS's own login plug-in, against which lagtop's signatures are checked. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>lagtop</groupId>
  <artifactId>interop</artifactId>
  <version>0</version>
  <packaging>pom</packaging>

  <dependencies>
    <dependency>
      <groupId>software.amazon.msk</groupId>
      <artifactId>aws-msk-iam-auth</artifactId>
      <version>2.3.2</version>
    </dependency>
  </dependencies>
</project>
