package dev.tagma.internal.execution;

import dev.tagma.internal.cluster.ExecutionRules;
import dev.tagma.internal.meter.JvmErrors;
import dev.tagma.internal.meter.Meter;
import dev.tagma.internal.util.Text;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Turns what a service throws into a reply. Replies are part of the state, so they may hold no text
 * that differs from one JVM to the next.
 */
final class Exceptions {
  private static final int MAX_CAUSES = 16;

  /** The JVM throws these with a message or without, depending on what it has compiled so far. */
  private static final Set<Class<?>> THROWN_BY_JVM = Set.of(
      NullPointerException.class,
      ArithmeticException.class,
      ArrayIndexOutOfBoundsException.class,
      ArrayStoreException.class,
      ClassCastException.class,
      NegativeArraySizeException.class);

  private Exceptions() {}

  /** Calls the exception's methods, which may be the service's code. */
  static Invocation.Ending describe(Throwable thrown, ExecutionRules rules, Meter meter) {
    Optional<Throwable> jvmError = JvmErrors.in(thrown);
    if (jvmError.isPresent()) {
      return unfinished(jvmError.get());
    }
    String message = thrown.getMessage();
    String name = thrown.getClass().getName();
    List<Throwable> chain = Stream.iterate(thrown, Objects::nonNull, Throwable::getCause)
        .limit(MAX_CAUSES)
        .toList();
    String reply = message != null
            && (rules.keepsOwnMessages()
                ? isOwnMessage(message, chain, meter)
                : chain.stream().noneMatch(Exceptions::isFromJdkInVersion1))
        ? name + ": " + Text.printable(message)
        : name;
    String place = Stream.of(thrown.getStackTrace())
        .filter(frame -> !isJdkModule(frame.getModuleName()))
        .findFirst()
        .map(frame -> " at " + Text.printable(frame.toString()))
        .orElse("");
    Throwable root = chain.get(chain.size() - 1);
    String cause = chain.size() == 1 ? "" : ", caused by " + Text.printable(describeCause(root));
    return new Invocation.Failed(
        reply,
        "the service threw " + Text.printable(thrown.toString()) + place + cause,
        name + place + " " + root.getClass().getName(),
        Work.EXCEPTION);
  }

  /** Calls none of the exception's own methods. */
  static Invocation.Ending describeByClass(Throwable thrown) {
    String name = thrown.getClass().getName();
    return thrown instanceof VirtualMachineError || thrown instanceof LinkageError
        ? unfinished(thrown)
        : new Invocation.Failed(name, "the service threw " + name, Work.EXCEPTION);
  }

  /** A subclass of the error may be the service's, whose code must not run outside its call. */
  static Invocation.Unfinished unfinished(Throwable jvmError) {
    boolean isJdks = jvmError.getClass().getClassLoader() == null;
    return new Invocation.Unfinished("it ended in "
        + (isJdks ? Text.printable(jvmError.toString()) : jvmError.getClass().getName()));
  }

  /** Runs none of the service's code, whose steps would count and whose failure would show. */
  private static String describeCause(Throwable cause) {
    return hasJdkText(cause) ? cause.toString() : cause.getClass().getName();
  }

  /** Returns whether the message of the first exception in a chain of causes is the service's. */
  private static boolean isOwnMessage(String message, List<Throwable> chain, Meter meter) {
    return !hasJdkText(chain.get(0))
        && chain.stream()
            .skip(1)
            .filter(Exceptions::hasJdkText)
            .noneMatch(cause -> mayQuote(message, cause, meter));
  }

  /**
   * The answer must not depend on the cause's text, which may differ between replicas. So where the
   * meter has watched the call, it depends on whether the service has read any such text.
   */
  private static boolean mayQuote(String message, Throwable cause, Meter meter) {
    if (message.contains(cause.getClass().getName())) {
      return true;
    }
    return meter.hasCounted()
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
      // The JVM throws it only for a division by zero, or without any message.
      String message = thrown.getMessage();
      return message == null || message.endsWith("by zero");
    }
    return isMadeInJdk || THROWN_BY_JVM.contains(thrown.getClass());
  }

  /** That method's message is its caller's. */
  private static boolean isRequireNonNull(StackTraceElement frame) {
    return frame.getClassName().equals(Objects.class.getName())
        && frame.getMethodName().equals("requireNonNull");
  }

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
