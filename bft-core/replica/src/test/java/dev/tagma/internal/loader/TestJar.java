package dev.tagma.internal.loader;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.Bytes;
import dev.tagma.Service;
import dev.tagma.internal.cluster.ExecutionRules;
import dev.tagma.internal.cluster.ServiceSpec;
import dev.tagma.internal.server.service.ServiceFactory;
import java.io.ByteArrayOutputStream;
import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import java.util.zip.ZipEntry;
import java.util.zip.ZipOutputStream;
import javax.tools.ToolProvider;

/**
 * A builder of service jars for tests, which compiles Java sources and packs them with other
 * entries.
 */
public final class TestJar {
  public static final String SERVICE = "com.acme.App";

  private static final Pattern CLASS_NAME = Pattern.compile("(?:class|interface) (\\w+)");

  private final Path folder;
  private final Path classes;
  private final Map<String, byte[]> entries = new TreeMap<>();

  public TestJar(Path parent) throws IOException {
    folder = Files.createTempDirectory(parent, "jar");
    classes = Files.createDirectory(folder.resolve("classes"));
  }

  /**
   * Returns the source of the class {@link #SERVICE}. Each of its commands and queries runs
   * {@code body}, with the payload as {@code input}, and returns the body's value as text.
   *
   * @param members further members of the class
   */
  public static String service(String body, String members) {
    return """
        package com.acme;
        import dev.tagma.*;
        import java.util.*;
        import java.util.concurrent.*;
        import java.util.stream.*;
        public class App implements Service {
          public Bytes execute(Bytes command, Transaction tx) { return query(command, tx); }
          public Bytes query(Bytes query, State state) { return Bytes.utf8(String.valueOf(answer(query))); }
          Object answer(Bytes input) { %s }
          %s
        }
        """.formatted(body, members);
  }

  /**
   * Sends a query to a service whose source came from {@link #service}, and returns the answer as
   * text.
   */
  public static String call(Service service, String input) {
    return service.query(Bytes.utf8(input), null).toUtf8();
  }

  /**
   * Compiles sources and adds their classes to the jar. They may use classes that were compiled
   * earlier, and those on the test's class path.
   */
  public TestJar compile(String... sources) throws IOException {
    List<String> arguments = new ArrayList<>(List.of(
        "--release",
        "17",
        "-proc:none",
        "-d",
        classes.toString(),
        "-cp",
        classes + File.pathSeparator + System.getProperty("java.class.path")));
    for (String source : sources) {
      Matcher name = CLASS_NAME.matcher(source);
      assertThat(name.find()).isTrue();
      Path file = Files.createTempDirectory(folder, "source").resolve(name.group(1) + ".java");
      arguments.add(Files.writeString(file, source).toString());
    }
    ByteArrayOutputStream errors = new ByteArrayOutputStream();
    int status = ToolProvider.getSystemJavaCompiler()
        .run(null, null, errors, arguments.toArray(String[]::new));
    assertThat(status).as(errors.toString(UTF_8)).isZero();
    try (Stream<Path> files = Files.walk(classes)) {
      for (Path file : files.filter(Files::isRegularFile).toList()) {
        entries.put(classes.relativize(file).toString(), Files.readAllBytes(file));
      }
    }
    return this;
  }

  public TestJar put(String name, byte[] content) {
    entries.put(name, content);
    return this;
  }

  public TestJar put(String name, String text) {
    return put(name, text.getBytes(UTF_8));
  }

  public byte[] get(String name) {
    return entries.get(name);
  }

  public Path write() throws IOException {
    Path jar = Files.createTempFile(folder, "service", ".jar");
    try (ZipOutputStream out = new ZipOutputStream(Files.newOutputStream(jar))) {
      for (Map.Entry<String, byte[]> entry : entries.entrySet()) {
        out.putNextEntry(new ZipEntry(entry.getKey()));
        out.write(entry.getValue());
      }
    }
    return jar;
  }

  public Service load(ExecutionRules rules) throws IOException {
    Path jar = write();
    return ServiceFactory.load(
        new ServiceSpec(SERVICE, Optional.of(ServiceSpec.hashOf(jar))), rules, jar);
  }

  public Service load() throws IOException {
    return load(ExecutionRules.LATEST);
  }
}
