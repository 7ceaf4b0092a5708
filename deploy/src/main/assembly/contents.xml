<?xml version="1.0" encoding="UTF-8"?>
<!-- What the distribution holds, as a folder and as an archive. -->
<component xmlns="http://maven.apache.org/ASSEMBLY-COMPONENT/2.2.0"
           xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"
           xsi:schemaLocation="http://maven.apache.org/ASSEMBLY-COMPONENT/2.2.0 https://maven.apache.org/xsd/assembly-component-2.2.0.xsd">
  <files>
    <file>
      <source>${project.build.directory}/cryptography.jar</source>
      <outputDirectory>lib</outputDirectory>
      <fileMode>0644</fileMode>
    </file>
  </files>

  <fileSets>
    <fileSet>
      <directory>src/main/dist</directory>
      <outputDirectory/>
      <fileMode>0755</fileMode>
      <directoryMode>0755</directoryMode>
    </fileSet>
    <fileSet>
      <directory>${project.basedir}/..</directory>
      <outputDirectory/>
      <includes>
        <include>LICENSE</include>
        <include>README.md</include>
        <include>docs/**</include>
      </includes>
      <fileMode>0644</fileMode>
      <directoryMode>0755</directoryMode>
    </fileSet>
    <fileSet>
      <directory>${project.basedir}</directory>
      <outputDirectory/>
      <includes>
        <include>container/**</include>
        <include>monitoring/**</include>
        <include>systemd/**</include>
      </includes>
      <fileMode>0644</fileMode>
      <directoryMode>0755</directoryMode>
    </fileSet>
    <fileSet>
      <directory>xen</directory>
      <outputDirectory>xen</outputDirectory>
    </fileSet>
  </fileSets>

  <dependencySets>
    <dependencySet>
      <outputDirectory>lib</outputDirectory>
      <fileMode>0644</fileMode>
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
</component>
