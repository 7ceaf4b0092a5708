<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0"
         xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"
         xsi:schemaLocation="http://maven.apache.org/POM/4.0.0 https://maven.apache.org/xsd/maven-4.0.0.xsd">
  <modelVersion>4.0.0</modelVersion>

  <parent>
    <groupId>dev.tagma</groupId>
    <artifactId>tagma</artifactId>
    <version>0.1.0</version>
    <relativePath>../../pom.xml</relativePath>
  </parent>

  <artifactId>tagma-redis</artifactId>
  <description>The Redis gateway of the key-value store.</description>

  <dependencies>
    <dependency>
      <groupId>dev.tagma</groupId>
      <artifactId>tagma-kv</artifactId>
    </dependency>
    <dependency>
      <groupId>dev.tagma</groupId>
      <artifactId>tagma-gateway</artifactId>
    </dependency>
    <dependency>
      <groupId>dev.tagma</groupId>
      <artifactId>tagma-api</artifactId>
      <type>test-jar</type>
      <scope>test</scope>
    </dependency>
  </dependencies>
</project>
