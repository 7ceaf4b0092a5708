package dev.tagma.internal.execution.call;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.Bytes;
import dev.tagma.Service;
import dev.tagma.internal.cluster.ExecutionRules;
import dev.tagma.internal.loader.TestJar;
import dev.tagma.internal.meter.Meter;
import java.io.IOError;
import java.io.IOException;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Tests which exception messages reach a reply, with a service in a real jar. */
class ExceptionDescriberTest {
  private static final String ILLEGAL = "java.lang.IllegalArgumentException";
  private static final String NO_ACCOUNT = "com.acme.App$NoAccount";
  private static final String NULL = "java.lang.NullPointerException";
  private static final String ARITHMETIC = "java.lang.ArithmeticException";

  /**
   * The settings under which a reply keeps an exception's message. Each constant includes fewer
   * settings than the one before: all, execution version 2, version 2 with a metered service, and
   * none.
   */
  private enum MessageKept {
    ALWAYS,
    FROM_VERSION_2,
    IF_METERED,
    NEVER
  }

  /**
   * A statement that throws, with the class and message of its exception, and the settings under
   * which a reply keeps the message.
   */
  private record Case(String code, String type, String message, MessageKept kept) {
    String reply(MessageKept setting) {
      return kept.compareTo(setting) <= 0 ? type + ": " + message : type;
    }
  }

  private static final List<Case> CASES = List.of(
      new Case(
          "Optional.empty().orElseThrow(() -> new NoAccount());",
          NO_ACCOUNT,
          "NO_ACCOUNT",
          MessageKept.ALWAYS),
      new Case(
          "Optional.empty().orElseThrow(NoAccount::new);",
          NO_ACCOUNT,
          "NO_ACCOUNT",
          MessageKept.FROM_VERSION_2),
      new Case(
          "Objects.requireNonNull(null, \"NO_NAME\");",
          NULL,
          "NO_NAME",
          MessageKept.FROM_VERSION_2),
      new Case(
          "if (true) throw new ArithmeticException(\"TOO_MUCH\");",
          ARITHMETIC,
          "TOO_MUCH",
          MessageKept.FROM_VERSION_2),
      wrapping(
          "Long.parseLong(\"x\")", "\"BAD_AMOUNT\", e", "BAD_AMOUNT", MessageKept.FROM_VERSION_2),
      wrapping(
          "Math.addExact(Long.MAX_VALUE, 1)",
          "\"long overflow\", e",
          "long overflow",
          MessageKept.IF_METERED),
      wrapping("Long.parseLong(\"x\")", "e", "", MessageKept.NEVER),
      wrapping("Long.parseLong(\"x\")", "\"bad: \" + e, e", "", MessageKept.NEVER),
      wrapping("Long.parseLong(\"x\")", "\"bad: \" + e.getMessage(), e", "", MessageKept.NEVER),
      wrapping(
          "((String) null).length()",
          "e.getMessage() == null ? \"none\" : \"some\", e",
          "",
          MessageKept.NEVER),
      wrapping(
          "((String) null).length()",
          "Optional.of(e).map(Throwable::getMessage).orElse(\"none\"), e",
          "",
          MessageKept.NEVER),
      new Case("Long.parseLong(\"x\");", "java.lang.NumberFormatException", "", MessageKept.NEVER),
      new Case("((String) null).length();", NULL, "", MessageKept.NEVER),
      new Case("List.of(1).contains(null);", NULL, "", MessageKept.NEVER),
      new Case(
          "int quotient = 1 / (input.size() - input.size());", ARITHMETIC, "", MessageKept.NEVER),
      new Case("Math.addExact(Long.MAX_VALUE, 1);", ARITHMETIC, "", MessageKept.NEVER));

  @TempDir
  Path folder;

  /**
   * A class that cannot be read from the disk while a message is made must not become one replica's
   * result.
   */
  @Test
  void anIoErrorIsNeverDescribedAsTheServicesOwn() {
    assertThat(ExceptionDescriber.describeByClass(new IOError(new IOException())))
        .isInstanceOf(Invocation.Unfinished.class);
  }

  @Test
  void aReplyHasOnlyTheServicesOwnMessageAndVersion1RepliesAreUnchanged() throws IOException {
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
              each.reply(MessageKept.ALWAYS),
              each.reply(MessageKept.FROM_VERSION_2),
              each.reply(MessageKept.IF_METERED));
    }
  }

  @Test
  void theWarningHasTheJdksTextAndOneKindForEachThrowSite() throws IOException {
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

  /**
   * Returns a case that catches what {@code failing} throws as {@code e}, and throws an
   * {@code IllegalArgumentException} with the given constructor arguments.
   */
  private static Case wrapping(String failing, String arguments, String message, MessageKept kept) {
    return new Case(
        "try { %s; } catch (RuntimeException e) { throw new IllegalArgumentException(%s); }"
            .formatted(failing, arguments),
        ILLEGAL,
        message,
        kept);
  }

  /**
   * Returns a jar whose service parses its input as an index, and runs the statement at that index
   * modulo the number of statements.
   */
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
        return (Invocation.Failed) ExceptionDescriber.describe(thrown, rules, meter);
      }
    });
  }
}
