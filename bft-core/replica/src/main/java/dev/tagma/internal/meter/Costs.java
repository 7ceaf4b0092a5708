package dev.tagma.internal.meter;

import java.util.Map;
import java.util.Set;
import java.util.regex.Pattern;
import org.objectweb.asm.Type;
import org.objectweb.asm.tree.AbstractInsnNode;
import org.objectweb.asm.tree.InvokeDynamicInsnNode;
import org.objectweb.asm.tree.MethodInsnNode;

/**
 * What code costs, in steps and in bytes. A step stands for a few nanoseconds. These figures decide
 * which calls fail, so a change to any of them needs a new execution version.
 */
final class Costs {
  /** Straight-line code costs one step for each so many instructions. */
  static final int INSTRUCTIONS_PER_STEP = 16;

  /** What it costs to enter a metered method, which must look up its thread's meter. */
  static final int METHOD_STEPS = 4;

  /** What it costs to enter an exception handler. */
  static final int HANDLER_STEPS = 500;

  /** A handler costs this more for each frame of the exception's stack trace. */
  static final int STEPS_PER_TRACED_FRAME = 10;

  /** An object without its fields, or an array without its elements. */
  static final int HEADER_BYTES = 16;

  static final int FIELD_BYTES = 8;
  static final int REFERENCE_BYTES = 8;

  /** The JDK and the API are not metered inside, so a call to them has one of three prices. */
  private static final int TRIVIAL_CALL_STEPS = 2;

  static final int CALL_STEPS = 50;
  private static final int SLOW_CALL_STEPS = 500;

  private static final Pattern UNMETERED_CLASS =
      Pattern.compile("(javax?/|jdk/|\\[).*|dev/tagma/[^/]+");

  /** What a parser calls for each byte of a payload, and what a loop calls for each element. */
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

  /** What takes about a microsecond even on a short input. */
  private static final Pattern SLOW_CALL = Pattern.compile(String.join(
      "|",
      "java/lang/String\\.(format|formatted|matches|replaceAll|replaceFirst)\\(.*",
      "java/util/regex/Pattern\\.(compile|matches)\\(.*",
      "java/.*(Exception|Error|Throwable)\\.<init>.*",
      "java/(text|time/format|security)/.*",
      "javax/crypto/.*"));

  /** The strings, {@code Bytes} and arrays that methods of these classes return are copies. */
  private static final Set<String> COPYING_CLASSES = Set.of(
      "java/lang/String",
      "java/lang/StringBuilder",
      "java/util/Arrays",
      "java/io/ByteArrayOutputStream",
      "dev/tagma/Bytes");

  private static final Map<Class<?>, Integer> NARROW_ELEMENTS = Map.of(
      boolean.class, 1, byte.class, 1, char.class, 2, short.class, 2, int.class, 4, float.class, 4);

  private Costs() {}

  /** Returns the steps of a call to unmetered code, and 0 for any other instruction. */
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
   * Returns whether an instruction's result is charged by its size. A fixed price would let a loop
   * such as {@code text += "x"} copy terabytes.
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

  /** Returns whether an instruction's only argument is charged by its size. */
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
        .mapToInt(Costs::elementBytes)
        .findFirst()
        .orElse(REFERENCE_BYTES);
  }
}
