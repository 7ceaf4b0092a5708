<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0"
         xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"
         xsi:schemaLocation="http://maven.apache.org/POM/4.0.0 https://maven.apache.org/xsd/maven-4.0.0.xsd">
  <modelVersion>4.0.0</modelVersion>

  <parent>
    <groupId>dev.tagma</groupId>
    <artifactId>tagma</artifactId>
    <version>0.1.0</version>
    <relativePath>../pom.xml</relativePath>
  </parent>

  <artifactId>tagma-conformance</artifactId>
  <description>The suite of tests that every protocol must pass.</description>

  <properties>
    <maven.install.skip>true</maven.install.skip>
    <jar.skipIfEmpty>true</jar.skipIfEmpty>
    <!-- A script uses one core, and a local cluster mostly waits. -->
    <forkCount>2</forkCount>
  </properties>

  <dependencies>
    <dependency>
      <groupId>dev.tagma</groupId>
      <artifactId>tagma-sim</artifactId>
      <scope>test</scope>
    </dependency>
    <dependency>
      <groupId>dev.tagma</groupId>
      <artifactId>tagma-minbft</artifactId>
      <scope>test</scope>
    </dependency>
    <dependency>
      <groupId>dev.tagma</groupId>
      <artifactId>tagma-zyzzyva</artifactId>
      <scope>test</scope>
    </dependency>
    <dependency>
      <groupId>dev.tagma</groupId>
      <artifactId>tagma-pbft</artifactId>
      <scope>test</scope>
    </dependency>
    <dependency>
      <groupId>dev.tagma</groupId>
      <artifactId>tagma-sim</artifactId>
      <type>test-jar</type>
      <scope>test</scope>
    </dependency>
    <dependency>
      <groupId>dev.tagma</groupId>
      <artifactId>tagma-minbft</artifactId>
      <type>test-jar</type>
      <scope>test</scope>
    </dependency>
    <dependency>
      <groupId>dev.tagma</groupId>
      <artifactId>tagma-pbft</artifactId>
      <type>test-jar</type>
      <scope>test</scope>
    </dependency>
    <dependency>
      <groupId>dev.tagma</groupId>
      <artifactId>tagma-zyzzyva</artifactId>
      <type>test-jar</type>
      <scope>test</scope>
    </dependency>
  </dependencies>
</project>
