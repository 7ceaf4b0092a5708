package dev.tagma.internal.execution;

import dev.tagma.internal.meter.JvmErrors;
import dev.tagma.internal.util.Text;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Stream;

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
  static Invocation.Ending describe(Throwable thrown) {
    Optional<Throwable> jvmError = JvmErrors.in(thrown);
    if (jvmError.isPresent()) {
      return unfinished(jvmError.get());
    }
    String message = thrown.getMessage();
    String name = thrown.getClass().getName();
    // A wrapper's message often quotes its cause's.
    boolean quotesJdk = Stream.iterate(thrown, Objects::nonNull, Throwable::getCause)
        .limit(MAX_CAUSES)
        .anyMatch(Exceptions::isFromJdk);
    StackTraceElement[] trace = thrown.getStackTrace();
    return new Invocation.Failed(
        message == null || quotesJdk ? name : name + ": " + Text.printable(message),
        "the service threw " + Text.printable(thrown.toString())
            + (trace.length == 0 ? "" : " at " + trace[0]),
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

  private static boolean isFromJdk(Throwable thrown) {
    if (THROWN_BY_JVM.contains(thrown.getClass())) {
      return true;
    }
    StackTraceElement[] trace = thrown.getStackTrace();
    String module = trace.length == 0 ? null : trace[0].getModuleName();
    return module != null && (module.startsWith("java.") || module.startsWith("jdk."));
  }
}
