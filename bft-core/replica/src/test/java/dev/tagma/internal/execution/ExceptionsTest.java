package dev.tagma.internal.execution;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.Bytes;
import dev.tagma.Service;
import dev.tagma.internal.cluster.ExecutionRules;
import dev.tagma.internal.loader.TestJar;
import dev.tagma.internal.meter.Meter;
import java.io.IOException;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Which messages reach a reply, from a service in a real jar. */
class ExceptionsTest {
  private static final String ILLEGAL = "java.lang.IllegalArgumentException";
  private static final String NO_ACCOUNT = "com.acme.App$NoAccount";
  private static final String NULL = "java.lang.NullPointerException";
  private static final String ARITHMETIC = "java.lang.ArithmeticException";

  /** The least version or metering with which the message is kept. */
  private enum Kept {
    ALWAYS,
    FROM_VERSION_2,
    IF_METERED,
    NEVER
  }

  private record Case(String code, String type, String message, Kept kept) {
    String reply(Kept setting) {
      return kept.compareTo(setting) <= 0 ? type + ": " + message : type;
    }
  }

  private static final List<Case> CASES = List.of(
      new Case(
          "Optional.empty().orElseThrow(() -> new NoAccount());",
          NO_ACCOUNT,
          "NO_ACCOUNT",
          Kept.ALWAYS),
      new Case(
          "Optional.empty().orElseThrow(NoAccount::new);",
          NO_ACCOUNT,
          "NO_ACCOUNT",
          Kept.FROM_VERSION_2),
      new Case("Objects.requireNonNull(null, \"NO_NAME\");", NULL, "NO_NAME", Kept.FROM_VERSION_2),
      new Case(
          "if (true) throw new ArithmeticException(\"TOO_MUCH\");",
          ARITHMETIC,
          "TOO_MUCH",
          Kept.FROM_VERSION_2),
      wrapping("Long.parseLong(\"x\")", "\"BAD_AMOUNT\", e", "BAD_AMOUNT", Kept.FROM_VERSION_2),
      wrapping(
          "Math.addExact(Long.MAX_VALUE, 1)",
          "\"long overflow\", e",
          "long overflow",
          Kept.IF_METERED),
      wrapping("Long.parseLong(\"x\")", "e", "", Kept.NEVER),
      wrapping("Long.parseLong(\"x\")", "\"bad: \" + e, e", "", Kept.NEVER),
      wrapping("Long.parseLong(\"x\")", "\"bad: \" + e.getMessage(), e", "", Kept.NEVER),
      wrapping(
          "((String) null).length()",
          "e.getMessage() == null ? \"none\" : \"some\", e",
          "",
          Kept.NEVER),
      wrapping(
          "((String) null).length()",
          "Optional.of(e).map(Throwable::getMessage).orElse(\"none\"), e",
          "",
          Kept.NEVER),
      new Case("Long.parseLong(\"x\");", "java.lang.NumberFormatException", "", Kept.NEVER),
      new Case("((String) null).length();", NULL, "", Kept.NEVER),
      new Case("List.of(1).contains(null);", NULL, "", Kept.NEVER),
      new Case("int quotient = 1 / (input.size() - input.size());", ARITHMETIC, "", Kept.NEVER),
      new Case("Math.addExact(Long.MAX_VALUE, 1);", ARITHMETIC, "", Kept.NEVER));

  @TempDir
  Path folder;

  @Test
  void aReplyHasTheServicesOwnMessageAndVersion1KeepsItsResults() throws IOException {
    TestJar jar = jar(CASES.stream().map(Case::code).toList());
    Service metered = jar.load();
    Service plain = jar.load(ExecutionRules.VERSION_1);
    for (int i = 0; i < CASES.size(); i++) {
      Case each = CASES.get(i);
      assertThat(List.of(
              failure(plain, ExecutionRules.VERSION_1, i).reply(),
              failure(plain, ExecutionRules.LATEST, i).reply(),
              failure(metered, ExecutionRules.LATEST, i).reply()))
          .as(each.code())
          .containsExactly(
              each.reply(Kept.ALWAYS),
              each.reply(Kept.FROM_VERSION_2),
              each.reply(Kept.IF_METERED));
    }
  }

  @Test
  void theLogGetsTheJdksTextAndOneKindForEachPlace() throws IOException {
    Service service = jar(List.of(
            "if (true) throw new IllegalArgumentException(input.toUtf8());",
            CASES.get(4).code()))
        .load();
    Invocation.Failed wrapped = failure(service, ExecutionRules.LATEST, 1);

    assertThat(wrapped.detail()).contains("BAD_AMOUNT", "App.java", "For input string");
    assertThat(failure(service, ExecutionRules.LATEST, 0).kind())
        .isEqualTo(failure(service, ExecutionRules.LATEST, 2).kind())
        .isNotEqualTo(wrapped.kind());
  }

  private static Case wrapping(String failing, String arguments, String message, Kept kept) {
    return new Case(
        "try { %s; } catch (RuntimeException e) { throw new IllegalArgumentException(%s); }"
            .formatted(failing, arguments),
        ILLEGAL,
        message,
        kept);
  }

  /** Returns a service that runs the statement whose index it is given, modulo their number. */
  private TestJar jar(List<String> statements) throws IOException {
    String cases = IntStream.range(0, statements.size())
        .mapToObj(i -> "case " + i + " -> { " + statements.get(i) + " }\n")
        .collect(Collectors.joining());
    return new TestJar(folder)
        .compile(
            TestJar.service(
                "switch (Integer.parseInt(input.toUtf8()) %% %s) { %s } return 0;"
                    .formatted(statements.size(), cases),
                "static class NoAccount extends RuntimeException { NoAccount() { super(\"NO_ACCOUNT\"); } }"));
  }

  private static Invocation.Failed failure(Service service, ExecutionRules rules, int index) {
    Meter meter = new Meter(rules.budget());
    return meter.run(() -> {
      try {
        throw new AssertionError("it returned " + service.query(Bytes.utf8("" + index), null));
      } catch (RuntimeException thrown) {
        return (Invocation.Failed) Exceptions.describe(thrown, rules, meter);
      }
    });
  }
}
