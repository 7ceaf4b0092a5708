package dev.tagma.internal.meter;

import java.util.List;
import java.util.OptionalInt;
import org.objectweb.asm.Opcodes;
import org.objectweb.asm.Type;
import org.objectweb.asm.tree.AbstractInsnNode;
import org.objectweb.asm.tree.InsnList;
import org.objectweb.asm.tree.IntInsnNode;
import org.objectweb.asm.tree.InvokeDynamicInsnNode;
import org.objectweb.asm.tree.MultiANewArrayInsnNode;

/** Finds what an instruction allocates. */
final class Allocations {
  /** The element types of NEWARRAY, by its operand from {@link Opcodes#T_BOOLEAN} on. */
  private static final List<Class<?>> PRIMITIVES = List.of(
      boolean.class,
      char.class,
      float.class,
      double.class,
      byte.class,
      short.class,
      int.class,
      long.class);

  private Allocations() {}

  /**
   * Returns the bytes that are known before the code runs: those of an object's header, of a
   * lambda, and of a short array of constant length. An object's constructor pays for its fields.
   */
  static int fixedBytes(AbstractInsnNode instruction) {
    if (instruction.getOpcode() == Opcodes.NEW) {
      return Costs.HEADER_BYTES;
    }
    if (instruction instanceof InvokeDynamicInsnNode dynamic && Costs.isLambda(dynamic)) {
      int captured = Type.getArgumentCount(dynamic.desc);
      return captured == 0 ? 0 : Costs.HEADER_BYTES + captured * Costs.FIELD_BYTES;
    }
    OptionalInt length = isNewArray(instruction) ? shortLength(instruction) : OptionalInt.empty();
    return length.isPresent()
        ? (int) Costs.arrayBytes(length.getAsInt(), elementBytes(instruction))
        : 0;
  }

  /** Returns the probe that goes before an instruction whose size is known only when it runs. */
  static InsnList probe(AbstractInsnNode instruction, ProbeCalls probes) {
    if (instruction instanceof MultiANewArrayInsnNode arrays) {
      return probes.newArrays(
          arrays.dims, Costs.elementBytes(Type.getType(arrays.desc.substring(arrays.dims))));
    }
    return isNewArray(instruction) && shortLength(instruction).isEmpty()
        ? ProbeCalls.onTopOfStack(probes.withAmount("newArray", elementBytes(instruction)))
        : new InsnList();
  }

  private static boolean isNewArray(AbstractInsnNode instruction) {
    return instruction.getOpcode() == Opcodes.NEWARRAY
        || instruction.getOpcode() == Opcodes.ANEWARRAY;
  }

  private static int elementBytes(AbstractInsnNode newArray) {
    return newArray instanceof IntInsnNode primitive
        ? Costs.elementBytes(PRIMITIVES.get(primitive.operand - Opcodes.T_BOOLEAN))
        : Costs.REFERENCE_BYTES;
  }

  /** Returns an array's length if it is a constant below 128, as in a table or in varargs. */
  private static OptionalInt shortLength(AbstractInsnNode newArray) {
    AbstractInsnNode before = newArray.getPrevious();
    if (before.getOpcode() >= Opcodes.ICONST_0 && before.getOpcode() <= Opcodes.ICONST_5) {
      return OptionalInt.of(before.getOpcode() - Opcodes.ICONST_0);
    }
    return before.getOpcode() == Opcodes.BIPUSH
        ? OptionalInt.of(Math.max(0, ((IntInsnNode) before).operand))
        : OptionalInt.empty();
  }
}
