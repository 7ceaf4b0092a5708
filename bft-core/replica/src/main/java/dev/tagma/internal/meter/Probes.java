package dev.tagma.internal.meter;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.Budget;
import java.lang.reflect.Array;
import org.jspecify.annotations.Nullable;

/**
 * The methods that {@link MethodInstrumenter} makes a service's code call. Each instrumented method
 * keeps its meter, and the depth of its caller, in two local variables.
 */
public final class Probes {
  private Probes() {}

  public static Meter meter() {
    return Meter.current();
  }

  /** Begins a method, and returns the depth of its caller. */
  public static int enter(Meter meter) {
    return meter.descend();
  }

  public static void leave(Meter meter, int callerDepth) {
    meter.setDepth(callerDepth);
  }

  /** Forgets the methods that ended by throwing, and so never called {@link #leave}. */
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

  /** Charges for an array that is about to be made. The JVM refuses a negative length itself. */
  public static void newArray(int length, Meter meter, int elementBytes) {
    meter.allocate(Costs.arrayBytes(Math.max(length, 0), elementBytes));
  }

  /** Charges for all the arrays of an expression such as {@code new long[3][4]}. */
  public static void newArrays(int[] lengths, Meter meter, int innermostElementBytes) {
    double arrays = 1;
    for (int level = 0; level < lengths.length && lengths[level] >= 0; level++) {
      int elementBytes =
          level == lengths.length - 1 ? innermostElementBytes : Costs.REFERENCE_BYTES;
      // The cast saturates, where a product of longs would overflow.
      meter.allocate((long) (arrays * Costs.arrayBytes(lengths[level], elementBytes)));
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
      meter.allocate(Costs.arrayBytes(
          Array.getLength(value), Costs.elementBytes(value.getClass().getComponentType())));
    }
  }

  /** Notes that the service is about to ask an exception for its message, or for other text. */
  public static void readsText(@Nullable Object exception, Meter meter) {
    if (exception instanceof Throwable && exception.getClass().getModule().isNamed()) {
      meter.noteJdkTextRead();
    }
  }

  /**
   * Notes that the service has made a method reference that does so, such as Throwable::getMessage.
   */
  public static void refersToText(Meter meter) {
    meter.noteJdkTextRead();
  }

  /** Begins an exception handler, and throws if the call has been stopped. */
  public static void caught(Throwable thrown, Meter meter, int callerDepth) {
    int thrownAt = meter.depth();
    cleaningUp(thrown, meter, callerDepth);
    meter.step(Costs.STEPS_PER_TRACED_FRAME * thrownAt);
  }

  /** Begins a handler that runs even in a stopped call, because it can only end by throwing. */
  public static void cleaningUp(Throwable thrown, Meter meter, int callerDepth) {
    resume(meter, callerDepth);
    JvmErrors.in(thrown).ifPresent(meter::noteJvmError);
  }

  /**
   * Gives a static initializer a meter of its own. Each replica runs an initializer during another
   * call, so neither that call's budget nor its cancellation may apply.
   */
  public static Meter beginInitializer() {
    Meter meter = new Meter(Budget.DEFAULT);
    meter.bind();
    return meter;
  }

  /**
   * Ends a static initializer. Libraries look for optional classes there, so a {@link LinkageError}
   * that it has caught is not held against the call.
   */
  public static void endInitializer(Meter meter) {
    meter.step(0);
    meter.unbind();
    meter
        .caughtJvmError()
        .filter(error -> !(error instanceof LinkageError))
        .ifPresent(Meter.current()::noteJvmError);
  }

  /**
   * Returns what a failed static initializer throws. That is always a {@link LinkageError}, like
   * the error that each later use of the class gets.
   */
  public static Throwable failInitializer(Throwable thrown, Meter meter) {
    meter.unbind();
    LinkageError error = meter
        .exceeded()
        .map(limit -> new ExceptionInInitializerError(
            "a static initializer exceeded the default budget: " + limit))
        .orElseGet(() -> new ExceptionInInitializerError(thrown));
    Meter.current().noteJvmError(error);
    return error;
  }
}
