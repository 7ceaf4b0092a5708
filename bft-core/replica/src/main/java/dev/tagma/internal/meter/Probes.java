package dev.tagma.internal.meter;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.CallBudget;
import java.lang.reflect.Array;
import org.jspecify.annotations.Nullable;

/**
 * The <i>probes</i>: the static methods that {@link MethodInstrumenter} makes a service's code
 * call, so that it reports to its meter. Each instrumented method keeps its meter, and the depth of
 * its caller, in two local variables. The instrumenter refers to these methods by name in strings,
 * so they must not be overloaded, and a rename must change those strings too.
 */
public final class Probes {
  private Probes() {}

  /**
   * Returns the thread's current meter. Every instrumented method but a static initializer calls
   * this first.
   */
  public static Meter meter() {
    return Meter.current();
  }

  /** Counts the entry into a method, and returns the depth of its caller. */
  public static int enter(Meter meter) {
    return meter.enterMethod();
  }

  /** Restores the caller's depth before a method returns. */
  public static void leave(Meter meter, int callerDepth) {
    meter.setDepth(callerDepth);
  }

  /**
   * Resets the depth to that of the running method, at the start of a loop or a handler. Methods
   * that ended by throwing never called {@link #leave}, and would otherwise still count as depth.
   */
  public static void resume(Meter meter, int callerDepth) {
    meter.setDepth(callerDepth + 1);
  }

  public static void step(Meter meter, int steps) {
    meter.step(steps);
  }

  public static void ownStep(Meter meter, int steps) {
    meter.ownStep(steps);
  }

  public static void allocate(Meter meter, int bytes) {
    meter.allocate(bytes);
  }

  /**
   * Charges for an array that is about to be created. A negative length is charged as 0, since the
   * JVM then throws by itself.
   */
  public static void newArray(int length, Meter meter, int elementBytes) {
    meter.allocate(MeteringCosts.arrayBytes(Math.max(length, 0), elementBytes));
  }

  /** Charges for all the arrays of an expression such as {@code new long[3][4]}. */
  public static void newArrays(int[] lengths, Meter meter, int innermostElementBytes) {
    double arrays = 1;
    for (int level = 0; level < lengths.length && lengths[level] >= 0; level++) {
      int elementBytes =
          level == lengths.length - 1 ? innermostElementBytes : MeteringCosts.REFERENCE_BYTES;
      // The product is a double because the cast to long then saturates, where a product of longs
      // would overflow.
      meter.allocate((long) (arrays * MeteringCosts.arrayBytes(lengths[level], elementBytes)));
      arrays *= lengths[level];
    }
  }

  /**
   * Charges for a string, {@link Bytes} or array that the JDK or the API copies for the service.
   */
  public static void copied(@Nullable Object value, Meter meter) {
    if (value instanceof String text) {
      meter.allocate(text.length());
    } else if (value instanceof Bytes bytes) {
      meter.allocate(bytes.size());
    } else if (value != null && value.getClass().isArray()) {
      meter.allocate(MeteringCosts.arrayBytes(
          Array.getLength(value), MeteringCosts.elementBytes(value.getClass().getComponentType())));
    }
  }

  /**
   * Records that the service is about to ask an exception for its message or other text, if the
   * exception's class is the JDK's.
   */
  public static void readsText(@Nullable Object exception, Meter meter) {
    if (exception instanceof Throwable && exception.getClass().getModule().isNamed()) {
      meter.recordJdkTextRead();
    }
  }

  /**
   * Records that the service has made a method reference that reads an exception's text, such as
   * {@code Throwable::getMessage}. The exception is not known yet, so it is assumed to be the
   * JDK's.
   */
  public static void refersToText(Meter meter) {
    meter.recordJdkTextRead();
  }

  /**
   * Begins an exception handler: it charges for the exception's stack trace, and throws if the call
   * has been stopped.
   */
  public static void caught(Throwable thrown, Meter meter, int callerDepth) {
    int thrownAt = meter.depth();
    cleaningUp(thrown, meter, callerDepth);
    meter.step(MeteringCosts.STEPS_PER_TRACED_FRAME * thrownAt);
  }

  /**
   * Begins a handler that may run even in a stopped call, because it can only end by throwing. It
   * resets the depth, and records an error of the JVM that the service might otherwise hide.
   */
  public static void cleaningUp(Throwable thrown, Meter meter, int callerDepth) {
    resume(meter, callerDepth);
    JvmErrors.findIn(thrown).ifPresent(meter::recordJvmError);
  }

  /**
   * Gives a static initializer a meter of its own, with the default budget. Which call triggers an
   * initializer differs between replicas, so neither that call's budget nor its cancellation may
   * apply.
   */
  public static Meter beginInitializer() {
    Meter meter = new Meter(CallBudget.DEFAULT);
    meter.bind();
    return meter;
  }

  /**
   * Ends a static initializer, and passes an error of the JVM that it has caught on to the meter of
   * the call. A caught {@link LinkageError} is not passed on, because libraries test for optional
   * classes in their initializers.
   */
  public static void endInitializer(Meter meter) {
    meter.step(0);
    meter.unbind();
    meter
        .caughtJvmError()
        .filter(error -> !(error instanceof LinkageError))
        .ifPresent(Meter.current()::recordJvmError);
  }

  /**
   * Restores the call's meter after a static initializer has thrown, and returns the error to throw
   * instead. That is always a {@link LinkageError}, as for every later use of the class, so the
   * call that triggered the initializer ends like all later calls.
   */
  public static Throwable failInitializer(Throwable thrown, Meter meter) {
    meter.unbind();
    LinkageError error = meter
        .exceeded()
        .map(limit -> new ExceptionInInitializerError(
            "a static initializer exceeded the default budget: " + limit))
        .orElseGet(() -> new ExceptionInInitializerError(thrown));
    Meter.current().recordJvmError(error);
    return error;
  }
}
