package dev.tagma.internal.codec;

import dev.tagma.Bytes;
import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.lang.invoke.VarHandle;

/**
 * Converts between {@link Bytes} and arrays without copying. An array that is shared in this way
 * must never be changed again.
 *
 * <p>{@code Bytes} has no such methods of its own, because a service could use them to change a
 * value that is already in the state.
 */
public final class SharedBytes {
  private static final MethodHandle CONSTRUCTOR;
  private static final VarHandle ARRAY;

  static {
    try {
      MethodHandles.Lookup lookup =
          MethodHandles.privateLookupIn(Bytes.class, MethodHandles.lookup());
      CONSTRUCTOR =
          lookup.findConstructor(Bytes.class, MethodType.methodType(void.class, byte[].class));
      ARRAY = lookup.findVarHandle(Bytes.class, "bytes", byte[].class);
    } catch (ReflectiveOperationException e) {
      throw new LinkageError("tagma-api is from another release than tagma-common", e);
    }
  }

  private SharedBytes() {}

  /** Returns bytes that are backed by the array. */
  public static Bytes wrap(byte[] array) {
    try {
      return (Bytes) CONSTRUCTOR.invokeExact(array);
    } catch (RuntimeException | Error unchecked) {
      throw unchecked;
    } catch (Throwable checked) {
      throw new AssertionError(checked);
    }
  }

  /** Returns the array that backs the bytes. */
  public static byte[] array(Bytes bytes) {
    return (byte[]) ARRAY.get(bytes);
  }
}
