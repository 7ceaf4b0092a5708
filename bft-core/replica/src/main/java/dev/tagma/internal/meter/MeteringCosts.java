package dev.tagma.internal.meter;

import java.util.Map;
import java.util.Set;
import java.util.regex.Pattern;
import org.objectweb.asm.Type;
import org.objectweb.asm.tree.AbstractInsnNode;
import org.objectweb.asm.tree.InvokeDynamicInsnNode;
import org.objectweb.asm.tree.MethodInsnNode;

/**
 * The price list of metering: what a service's code costs in steps and in allocated bytes. A step
 * stands for a few nanoseconds. These figures decide which calls fail, so a change to any of them
 * needs a new execution version.
 */
final class MeteringCosts {
  /** A basic block costs its number of instructions divided by this, rounded down, in steps. */
  static final int INSTRUCTIONS_PER_STEP = 16;

  /** The steps for entering a metered method, which must look up its thread's meter. */
  static final int METHOD_STEPS = 4;

  /** The steps for entering an exception handler. */
  static final int HANDLER_STEPS = 500;

  /**
   * The further steps that a handler costs for each metered method that was on the stack when the
   * exception was thrown. They pay for the stack trace.
   */
  static final int STEPS_PER_TRACED_FRAME = 10;

  /** The size of an object without its fields, or of an array without its elements. */
  static final int HEADER_BYTES = 16;

  static final int FIELD_BYTES = 8;
  static final int REFERENCE_BYTES = 8;

  /**
   * The steps for a trivial call of the JDK or Tagma's API. Their code is not metered, so each call
   * of it has one of three fixed prices: trivial, ordinary ({@code CALL_STEPS}) or slow.
   */
  private static final int TRIVIAL_CALL_STEPS = 2;

  static final int CALL_STEPS = 50;
  private static final int SLOW_CALL_STEPS = 500;

  private static final Pattern UNMETERED_CLASS =
      Pattern.compile("(javax?/|jdk/|\\[).*|dev/tagma/[^/]+");

  /**
   * Matches the trivial calls: those that a parser makes for each byte of a payload, or a loop for
   * each element.
   */
  private static final Pattern TRIVIAL_CALL = Pattern.compile(String.join(
      "|",
      "java/lang/(Object|Record|Enum)\\.(<init>|getClass|ordinal).*",
      "java/lang/(Math|Character|Byte|Short|Integer|Long|Float|Double|Boolean)\\.\\w+\\([A-Z]*\\)[A-Z]",
      "java/lang/(String|StringBuilder|CharSequence)\\.(length|isEmpty|charAt|codePointAt)\\(.*",
      "java/lang/StringBuilder\\.append\\(C\\).*",
      "java/io/ByteArray(In|Out)putStream\\.(read\\(\\)|write\\(I\\)).*",
      "java/nio/ByteBuffer\\.(get|put|position|remaining|hasRemaining)\\w*\\([A-Z]*\\).*",
      "java/util/Objects\\.(requireNonNull|checkIndex)\\(.*",
      "java/util/\\w+\\.(size|isEmpty|hasNext)\\(\\).",
      "java/util/(List|ArrayList)\\.get\\(I\\).*",
      "dev/tagma/Bytes\\.(size|isEmpty|byteAt)\\(.*"));

  /** Matches the slow calls, which take about a microsecond even on a short input. */
  private static final Pattern SLOW_CALL = Pattern.compile(String.join(
      "|",
      "java/lang/String\\.(format|formatted|matches|replaceAll|replaceFirst)\\(.*",
      "java/util/regex/Pattern\\.(compile|matches)\\(.*",
      "java/.*(Exception|Error|Throwable)\\.<init>.*",
      "java/(text|time/format|security)/.*",
      "javax/crypto/.*"));

  /**
   * The classes whose methods are taken to allocate every string, {@code Bytes} or array that they
   * return.
   */
  private static final Set<String> COPYING_CLASSES = Set.of(
      "java/lang/String",
      "java/lang/StringBuilder",
      "java/util/Arrays",
      "java/io/ByteArrayOutputStream",
      "dev/tagma/Bytes");

  /** The sizes in bytes of the array elements that are smaller than a reference. */
  private static final Map<Class<?>, Integer> NARROW_ELEMENTS = Map.of(
      boolean.class, 1, byte.class, 1, char.class, 2, short.class, 2, int.class, 4, float.class, 4);

  private MeteringCosts() {}

  /**
   * Returns the steps for an instruction that calls unmetered code, and 0 for any other
   * instruction.
   */
  static int callSteps(AbstractInsnNode instruction) {
    if (instruction instanceof InvokeDynamicInsnNode dynamic) {
      return isLambda(dynamic) ? TRIVIAL_CALL_STEPS : CALL_STEPS;
    }
    if (!(instruction instanceof MethodInsnNode call)
        || !UNMETERED_CLASS.matcher(call.owner).matches()) {
      return 0;
    }
    String method = call.owner + "." + call.name + call.desc;
    if (TRIVIAL_CALL.matcher(method).matches()) {
      return TRIVIAL_CALL_STEPS;
    }
    return SLOW_CALL.matcher(method).matches() ? SLOW_CALL_STEPS : CALL_STEPS;
  }

  static boolean isLambda(InvokeDynamicInsnNode dynamic) {
    return dynamic.bsm.getOwner().equals("java/lang/invoke/LambdaMetafactory");
  }

  /**
   * Returns whether an instruction returns a new string, {@code Bytes} or array, which is then
   * charged as an allocation of its size. A fixed price would let a loop such as {@code text +=
   * "x"} copy terabytes.
   */
  static boolean returnsCopy(AbstractInsnNode instruction) {
    if (instruction instanceof InvokeDynamicInsnNode dynamic) {
      return dynamic.bsm.getOwner().equals("java/lang/invoke/StringConcatFactory");
    }
    if (!(instruction instanceof MethodInsnNode call)) {
      return false;
    }
    if (call.owner.startsWith("[")) {
      return call.name.equals("clone");
    }
    Type result = Type.getReturnType(call.desc);
    return COPYING_CLASSES.contains(call.owner)
        && (result.getSort() == Type.ARRAY
            || result.getClassName().equals("java.lang.String")
            || result.getClassName().equals("dev.tagma.Bytes"));
  }

  /**
   * Returns whether an instruction copies its only argument, which is then charged as an allocation
   * of its size. Only {@code StringBuilder.append(String)} is treated so.
   */
  static boolean copiesArgument(AbstractInsnNode instruction) {
    return instruction instanceof MethodInsnNode call
        && call.owner.equals("java/lang/StringBuilder")
        && call.name.equals("append")
        && call.desc.startsWith("(Ljava/lang/String;)");
  }

  static long arrayBytes(int length, int elementBytes) {
    return HEADER_BYTES + (long) length * elementBytes;
  }

  static int elementBytes(Class<?> element) {
    return NARROW_ELEMENTS.getOrDefault(element, REFERENCE_BYTES);
  }

  static int elementBytes(Type element) {
    return NARROW_ELEMENTS.keySet().stream()
        .filter(narrow -> Type.getType(narrow).equals(element))
        .mapToInt(MeteringCosts::elementBytes)
        .findFirst()
        .orElse(REFERENCE_BYTES);
  }
}
