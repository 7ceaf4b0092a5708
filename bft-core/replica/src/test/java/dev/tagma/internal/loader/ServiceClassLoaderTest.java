package dev.tagma.internal.loader;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.tagma.Service;
import dev.tagma.internal.cluster.CallBudget;
import dev.tagma.internal.cluster.ExecutionRules;
import dev.tagma.internal.meter.Meter;
import dev.tagma.internal.server.service.ServiceFactory;
import java.io.IOException;
import java.lang.reflect.Method;
import java.nio.file.Path;
import java.util.Optional;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Tests what a service in a jar can see of Tagma's class path, and which jars are refused. */
@Tag("jdk")
class ServiceClassLoaderTest {
  private static final String LOGGER = "org.slf4j.LoggerFactory.getLogger(\"app\")";

  @TempDir
  Path folder;

  @Test
  void aJarUsesItsOwnCopyOfALibraryButTagmasCopyUnderExecutionVersion1() throws IOException {
    TestJar jar = new TestJar(folder).compile("""
            package com.fasterxml.jackson.core.json;
            public class PackageVersion { public Object version() { return "the jar's"; } }
            """, TestJar.service("""
            try {
              Class<?> type = com.fasterxml.jackson.core.json.PackageVersion.class;
              return type.getMethod("version").invoke(type.getConstructor().newInstance());
            } catch (ReflectiveOperationException e) { throw new AssertionError(e); }
            """, ""));

    assertThat(TestJar.call(jar.load(), "")).isEqualTo("the jar's");
    assertThat(TestJar.call(jar.load(ExecutionRules.VERSION_1), "")).startsWith("2.");
  }

  @Test
  void executionVersion1DoesNotMeter() throws IOException {
    Service service =
        jar("int i = 0; while (i < 1_000_000) i++; return i;", "").load(ExecutionRules.VERSION_1);

    assertThat(new Meter(CallBudget.MIN).run(() -> TestJar.call(service, ""))).isEqualTo("1000000");
  }

  @Test
  void aJarSeesOnlyItselfTheJdkAndTheApi() throws IOException {
    Service service = jar("""
        ClassLoader context = Thread.currentThread().getContextClassLoader();
        try { return context.loadClass(input.toUtf8()) != null; }
        catch (ClassNotFoundException e) { return context.getResource(input.toUtf8()) != null; }
        """, "").put("own.txt", "").load();
    ClassLoader before = Thread.currentThread().getContextClassLoader();

    for (String name :
        new String[] {"com.acme.App", "own.txt", "java.sql.Date", "dev.tagma.Bytes"}) {
      assertThat(TestJar.call(service, name)).as(name).isEqualTo("true");
    }
    for (String name :
        new String[] {"org.slf4j.Logger", "org/slf4j/Logger.class", "dev.tagma.client.TagmaClient"
        }) {
      assertThat(TestJar.call(service, name)).as(name).isEqualTo("false");
    }
    assertThat(Thread.currentThread().getContextClassLoader()).isSameAs(before);
  }

  @Test
  void serviceLoaderFindsOnlyTheJarsProvidersAlsoInTheConstructor() throws IOException {
    Service service = jar("return found + \" \" + find();", """
        final Object found = find();
        static Object find() {
          return ServiceLoader.load(com.fasterxml.jackson.core.JsonFactory.class).stream()
              .map(provider -> provider.type().getSimpleName()).toList();
        }
        """)
        .compile("package com.fasterxml.jackson.core; public class JsonFactory {}")
        .put(
            "META-INF/services/com.fasterxml.jackson.core.JsonFactory",
            "com.fasterxml.jackson.core.JsonFactory")
        .load();

    assertThat(TestJar.call(service, "")).isEqualTo("[JsonFactory] [JsonFactory]");
  }

  @Test
  void theJdksRandomGeneratorsAreFound() throws IOException {
    Service service = jar(
            "return java.util.random.RandomGeneratorFactory.of(\"L64X128MixRandom\").name();", "")
        .load();

    assertThat(TestJar.call(service, "")).isEqualTo("L64X128MixRandom");
  }

  @Test
  void aMultiReleaseJarIsReadAsOnJava17() throws IOException {
    TestJar jar = jar("return 8;", "")
        .put("META-INF/MANIFEST.MF", "Manifest-Version: 1.0\nMulti-Release: true\n");
    for (int release : new int[] {11, 21}) {
      jar.put(
          "META-INF/versions/" + release + "/com/acme/App.class",
          jar("return " + release + ";", "").get("com/acme/App.class"));
    }

    assertThat(TestJar.call(jar.load(), "")).isEqualTo("11");
  }

  @Test
  void aManifestsClassPathIsIgnored() throws IOException {
    Path other = new TestJar(folder).put("outside.txt", "").write();
    TestJar jar = jar("return App.class.getResource(\"/outside.txt\") != null;", "")
        .put("META-INF/MANIFEST.MF", "Manifest-Version: 1.0\nClass-Path: " + other.toUri() + "\n");

    assertThat(TestJar.call(jar.load(ExecutionRules.VERSION_1), "")).isEqualTo("true");
    assertThat(TestJar.call(jar.load(), "")).isEqualTo("false");
  }

  @Test
  void aRealLibraryWorksWhenItIsMetered() throws Exception {
    ServiceClassLoader loader =
        new ServiceClassLoader(ResourceFinder.of(getClass().getClassLoader()), TestJar.SERVICE);
    Class<?> mapper = loader.loadClass("com.fasterxml.jackson.dataformat.yaml.YAMLMapper");

    Object tree = mapper
        .getMethod("readValue", String.class, Class.class)
        .invoke(mapper.getConstructor().newInstance(), "a: [1, {b: 2.5}]", Object.class);

    assertThat(mapper.getClassLoader()).isSameAs(loader);
    assertThat(tree).hasToString("{a=[1, {b=2.5}]}");
  }

  @Test
  void everyMethodOfAServiceGetsTheContextClassLoader() {
    assertThat(IsolatedService.class.getMethods())
        .extracting(Method::getDeclaringClass)
        .doesNotContain(Service.class);
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "return input.isEmpty() ? 0 : " + LOGGER + ";",
        "return Optional.of(input).map(each -> " + LOGGER + ");",
        "return com.acme.util.Helper.log();",
        "return new org.library.Logging();"
      })
  void aJarThatReliesOnTagmasLibrariesIsRefused(String body) throws IOException {
    Path jar = withLibraries(body, "");

    assertThatThrownBy(
            () -> ServiceFactory.check(TestJar.SERVICE, Optional.of(jar), ExecutionRules.LATEST))
        .hasMessageContaining("uses org.slf4j.LoggerFactory, which is not in the service's jar");
  }

  @Test
  void aLibrarysOptionalDependencyAndAMainMethodAreNoReasonToRefuse() throws IOException {
    Path jar = withLibraries(
        "return new org.library.Probing();",
        "public static void main(String[] args) { " + LOGGER + "; }");

    assertThat(ServiceFactory.check(TestJar.SERVICE, Optional.of(jar), ExecutionRules.LATEST)
            .name())
        .isEqualTo(TestJar.SERVICE);
  }

  private Path withLibraries(String body, String members) throws IOException {
    return new TestJar(folder)
        .compile(
            TestJar.service(body, members),
            "package com.acme.util; public class Helper { public static Object log() { return %s; } }"
                .formatted(LOGGER),
            "package org.library; public class Logging { static final Object LOG = %s; }"
                .formatted(LOGGER),
            """
            package org.library;
            public class Probing {
              static Object log;
              static { try { log = %s; } catch (LinkageError absent) {} }
              void logIfAsked() { %<s; }
            }
            """.formatted(LOGGER))
        .write();
  }

  private TestJar jar(String body, String members) throws IOException {
    return new TestJar(folder).compile(TestJar.service(body, members));
  }
}
