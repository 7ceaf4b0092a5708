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

  <artifactId>tagma-erasure</artifactId>
  <description>A Reed-Solomon code.</description>

  <properties>
    <test.jvm>-Xmx1g -XX:+UseSerialGC --add-modules jdk.incubator.vector</test.jvm>
    <javadoc.options>--add-modules jdk.incubator.vector</javadoc.options>
    <!-- JDK 17 cannot be told not to warn of an incubating module, so warnings fail only on 25. -->
    <on.warning>-Xlint:deprecation</on.warning>
  </properties>

  <build>
    <plugins>
      <plugin>
        <artifactId>maven-compiler-plugin</artifactId>
        <configuration>
          <compilerArgs combine.children="append">
            <arg>--add-modules=jdk.incubator.vector</arg>
          </compilerArgs>
        </configuration>
      </plugin>
    </plugins>
  </build>

  <profiles>
    <profile>
      <id>quiet-incubator</id>
      <activation>
        <jdk>[25,)</jdk>
      </activation>
      <properties>
        <on.warning>-Werror</on.warning>
      </properties>
      <build>
        <plugins>
          <plugin>
            <artifactId>maven-compiler-plugin</artifactId>
            <configuration>
              <compilerArgs combine.children="append">
                <arg>-Xlint:-incubating</arg>
              </compilerArgs>
            </configuration>
          </plugin>
        </plugins>
      </build>
    </profile>
  </profiles>
</project>
