package dev.tagma.internal.execution.call;

import dev.tagma.internal.cluster.ExecutionRules;
import dev.tagma.internal.meter.JvmErrors;
import dev.tagma.internal.meter.Meter;
import dev.tagma.internal.text.Text;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * The rules that turn what a service throws into a reply, and a warning in the replica's output.
 * Replies are part of the replicated state, so they must hold no text that the JVM or the JDK
 * wrote, which can differ between replicas.
 */
final class ExceptionDescriber {
  private static final int MAX_CAUSES = 16;

  /**
   * The exceptions that the JVM throws with or without a message, depending on whether it has
   * compiled the throwing code yet.
   */
  private static final Set<Class<?>> THROWN_BY_JVM = Set.of(
      NullPointerException.class,
      ArithmeticException.class,
      ArrayIndexOutOfBoundsException.class,
      ArrayStoreException.class,
      ClassCastException.class,
      NegativeArraySizeException.class);

  private ExceptionDescriber() {}

  /**
   * Returns how a call that threw has ended: unfinished after an error of the JVM, and otherwise
   * failed. This calls the exception's methods, which may be the service's code, so it must run
   * within the metered and timed call.
   */
  static Invocation.Ending describe(Throwable thrown, ExecutionRules rules, Meter meter) {
    Optional<Throwable> jvmError = JvmErrors.findIn(thrown);
    if (jvmError.isPresent()) {
      return unfinished(jvmError.get());
    }
    String message = thrown.getMessage();
    String name = thrown.getClass().getName();
    List<Throwable> chain = Stream.iterate(thrown, Objects::nonNull, Throwable::getCause)
        .limit(MAX_CAUSES)
        .toList();
    String reply = message != null
            && (rules.keepsServiceMessages()
                ? isOwnMessage(message, chain, meter)
                : chain.stream().noneMatch(ExceptionDescriber::isFromJdkInVersion1))
        ? name + ": " + Text.printable(message)
        : name;
    String throwSite = Stream.of(thrown.getStackTrace())
        .filter(frame -> !isJdkModule(frame.getModuleName()))
        .findFirst()
        .map(frame -> " at " + Text.printable(frame.toString()))
        .orElse("");
    Throwable root = chain.get(chain.size() - 1);
    String cause = chain.size() == 1 ? "" : ", caused by " + Text.printable(describeCause(root));
    return new Invocation.Failed(
        reply,
        "the service threw " + Text.printable(thrown.toString()) + throwSite + cause,
        name + throwSite + " " + root.getClass().getName(),
        WorkCosts.EXCEPTION);
  }

  /**
   * Returns how a call that threw has ended, judging by the exception's class alone. This runs none
   * of the service's code, so it is safe outside the metered call.
   */
  static Invocation.Ending describeByClass(Throwable thrown) {
    String name = thrown.getClass().getName();
    return JvmErrors.isOne(thrown)
        ? unfinished(thrown)
        : new Invocation.Failed(name, "the service threw " + name, WorkCosts.EXCEPTION);
  }

  /**
   * Returns the ending of a call that met an error of the JVM. Only an error of the JDK's own
   * classes is asked for its text, since a subclass may be the service's code, which must not run
   * outside its call.
   */
  static Invocation.Unfinished unfinished(Throwable jvmError) {
    boolean isFromJdk = jvmError.getClass().getClassLoader() == null;
    return new Invocation.Unfinished("it ended in "
        + (isFromJdk ? Text.printable(jvmError.toString()) : jvmError.getClass().getName()));
  }

  /**
   * Describes a root cause for the warning. It calls {@code toString} only on an exception whose
   * text the JDK may have written, since the service's own code would add steps to the call, and
   * could throw and so change the reply.
   */
  private static String describeCause(Throwable cause) {
    return hasJdkText(cause) ? cause.toString() : cause.getClass().getName();
  }

  /**
   * Returns whether the service itself wrote {@code message}, the message of the first exception in
   * {@code chain}, without quoting the JDK's text from any cause.
   */
  private static boolean isOwnMessage(String message, List<Throwable> chain, Meter meter) {
    return !hasJdkText(chain.get(0))
        && chain.stream()
            .skip(1)
            .filter(ExceptionDescriber::hasJdkText)
            .noneMatch(cause -> mayQuote(message, cause, meter));
  }

  /**
   * Returns whether a message may quote a cause whose text the JDK wrote. The answer should not
   * depend on that text, which may differ between replicas. So for a metered call it depends on
   * whether the service has read the text of any JDK exception. Only for an unmetered call are the
   * two messages compared.
   */
  private static boolean mayQuote(String message, Throwable cause, Meter meter) {
    if (message.contains(cause.getClass().getName())) {
      return true;
    }
    return meter.hasCountedSteps()
        ? meter.mayHaveReadJdkText()
        : THROWN_BY_JVM.contains(cause.getClass())
            || message.contains(String.valueOf(cause.getMessage()));
  }

  /** Returns whether the JVM or the JDK may have written an exception's message. */
  private static boolean hasJdkText(Throwable thrown) {
    if (!isJdkClass(thrown)) {
      return false;
    }
    StackTraceElement[] trace = thrown.getStackTrace();
    if (trace.length > 1 && isRequireNonNull(trace[0])) {
      return isJdkModule(trace[1].getModuleName());
    }
    boolean isMadeInJdk = trace.length > 0 && isJdkModule(trace[0].getModuleName());
    if (thrown.getClass() == ArithmeticException.class && !isMadeInJdk) {
      // The JVM itself throws ArithmeticException only for a division by zero, with that message or
      // with none. Any other message is the service's.
      String message = thrown.getMessage();
      return message == null || message.endsWith("by zero");
    }
    return isMadeInJdk || THROWN_BY_JVM.contains(thrown.getClass());
  }

  /**
   * Returns whether a frame is in {@code Objects.requireNonNull}, whose exception carries the
   * message that its caller passed.
   */
  private static boolean isRequireNonNull(StackTraceElement frame) {
    return frame.getClassName().equals(Objects.class.getName())
        && frame.getMethodName().equals("requireNonNull");
  }

  /**
   * The coarser test of execution version 1 for text that the JDK may have written: the exception
   * is of a class that the JVM throws, or was created in the JDK's code.
   */
  private static boolean isFromJdkInVersion1(Throwable thrown) {
    if (THROWN_BY_JVM.contains(thrown.getClass())) {
      return true;
    }
    StackTraceElement[] trace = thrown.getStackTrace();
    return trace.length > 0 && isJdkModule(trace[0].getModuleName());
  }

  private static boolean isJdkClass(Throwable thrown) {
    return isJdkModule(thrown.getClass().getModule().getName());
  }

  private static boolean isJdkModule(@Nullable String module) {
    return module != null && (module.startsWith("java.") || module.startsWith("jdk."));
  }
}
