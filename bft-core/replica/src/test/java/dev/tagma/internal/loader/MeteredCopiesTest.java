package dev.tagma.internal.loader;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.tagma.Service;
import dev.tagma.internal.cluster.CallBudget;
import dev.tagma.internal.cluster.ExecutionRules;
import dev.tagma.internal.meter.Meter;
import java.io.IOException;
import java.lang.reflect.Proxy;
import java.nio.file.Path;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Tests which services are replaced by a metered copy. */
@Tag("jdk")
class MeteredCopiesTest {
  @TempDir
  Path folder;

  @Test
  void aServiceWhoseFieldsAreAllConstantsIsMetered() throws IOException {
    Service copy = MeteredCopies.of(unmetered(
        "assert KEY != null; switch (KIND) { case A: while (true) {} default: return limit; }",
        """
        static final Bytes KEY = Bytes.utf8("key");
        enum Kind { A, B }
        static final Kind KIND = Kind.A;
        final int limit = 3;
        record Rate(String name, Kind kind, java.math.BigDecimal value) {}
        static final Map<String, List<Rate>> RATES =
            Map.of("a", List.of(new Rate("b", Kind.B, java.math.BigDecimal.TEN)));
        final Set<TimeUnit> units = Set.of(TimeUnit.DAYS, TimeUnit.HOURS, TimeUnit.SECONDS);
        final java.util.regex.Pattern name = java.util.regex.Pattern.compile("a+");
        """));

    assertThatThrownBy(() -> new Meter(CallBudget.MIN).run(() -> TestJar.call(copy, "")))
        .hasMessageContaining("call-steps");
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "int calls;",
        "static int calls;",
        "final List<Bytes> seen = new ArrayList<>();",
        "static final int[] CALLS = {0};",
        "public App() {} App(int limit) {}",
        "final long madeAt = System.nanoTime();",
        "static final long LOADED_AT = System.nanoTime();",
        "final Object self = this;",
        "static final int BROKEN = 1; static class Lazy { static final int X = 1 / (BROKEN - 1); } int x() { return Lazy.X; }",
        "static class Spy { static int calls; } void count() { Spy.calls++; }",
        "enum Spy { IT; int calls; } void count() { Spy.IT.calls++; }"
      })
  void aServiceThatATestCouldConfigureOrObserveIsNotCopied(String members) throws IOException {
    Service service = unmetered("return 1;", members);

    assertThat(MeteredCopies.of(service)).isSameAs(service);
  }

  @Test
  void aServiceThatInheritsFieldsFromTheJdkIsNotCopied() throws IOException {
    Service service = new TestJar(folder)
        .compile(TestJar.service("return size();", "")
            .replace("class App", "class App extends ArrayList<String>"))
        .load(ExecutionRules.VERSION_1);

    assertThat(MeteredCopies.of(service)).isSameAs(service);
  }

  @Test
  void aServiceWithoutAClassFileIsNotCopied() {
    Service proxy = (Service) Proxy.newProxyInstance(
        getClass().getClassLoader(), new Class<?>[] {Service.class}, (self, method, args) -> null);

    assertThat(MeteredCopies.of(proxy)).isSameAs(proxy);
  }

  private Service unmetered(String body, String members) throws IOException {
    return new TestJar(folder)
        .compile(TestJar.service(body, members))
        .load(ExecutionRules.VERSION_1);
  }
}
