<?xml version="1.0" encoding="UTF-8"?>
<assembly xmlns="http://maven.apache.org/ASSEMBLY/2.2.0"
          xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"
          xsi:schemaLocation="http://maven.apache.org/ASSEMBLY/2.2.0 https://maven.apache.org/xsd/assembly-2.2.0.xsd">
  <id>distribution</id>
  <formats>
    <format>dir</format>
  </formats>
  <includeBaseDirectory>false</includeBaseDirectory>

  <files>
    <file>
      <source>src/main/dist/bin/tagma</source>
      <outputDirectory>bin</outputDirectory>
      <fileMode>0755</fileMode>
    </file>
    <file>
      <source>../LICENSE</source>
    </file>
    <file>
      <source>${project.build.directory}/cryptography.jar</source>
      <outputDirectory>lib</outputDirectory>
    </file>
  </files>

  <fileSets>
    <fileSet>
      <directory>xen</directory>
      <outputDirectory>xen</outputDirectory>
    </fileSet>
  </fileSets>

  <dependencySets>
    <dependencySet>
      <outputDirectory>lib</outputDirectory>
      <outputFileNameMapping>${artifact.artifactId}${dashClassifier?}.jar</outputFileNameMapping>
      <excludes>
        <exclude>org.bouncycastle:*</exclude>
        <exclude>software.amazon.cryptools:*</exclude>
        <exclude>com.microsoft.azure:*</exclude>
      </excludes>
    </dependencySet>
    <!-- Without this, RocksDB unpacks its library at each start, and a killed replica leaves it behind. -->
    <dependencySet>
      <outputDirectory>lib/linux-x86_64</outputDirectory>
      <useProjectArtifact>false</useProjectArtifact>
      <includes>
        <include>org.rocksdb:rocksdbjni</include>
      </includes>
      <unpack>true</unpack>
      <unpackOptions>
        <includes>
          <include>librocksdbjni-linux64.so</include>
        </includes>
      </unpackOptions>
    </dependencySet>
  </dependencySets>
</assembly>
