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

/**
 * The rules for how many bytes a bytecode instruction allocates, and the probes (inserted calls of
 * {@code Probes}) that charge for them.
 */
final class Allocations {
  /**
   * The element types of the NEWARRAY instruction, indexed by its operand minus
   * {@link Opcodes#T_BOOLEAN}.
   */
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
   * Returns the bytes that an instruction allocates, if they are known before it runs, and
   * otherwise 0. They are known for a new object's header, a lambda, and a short array of constant
   * length. An object's fields are charged in its constructor.
   */
  static int fixedBytes(AbstractInsnNode instruction) {
    if (instruction.getOpcode() == Opcodes.NEW) {
      return MeteringCosts.HEADER_BYTES;
    }
    if (instruction instanceof InvokeDynamicInsnNode dynamic && MeteringCosts.isLambda(dynamic)) {
      int captured = Type.getArgumentCount(dynamic.desc);
      return captured == 0 ? 0 : MeteringCosts.HEADER_BYTES + captured * MeteringCosts.FIELD_BYTES;
    }
    OptionalInt length = isNewArray(instruction) ? shortLength(instruction) : OptionalInt.empty();
    return length.isPresent()
        ? (int) MeteringCosts.arrayBytes(length.getAsInt(), elementBytes(instruction))
        : 0;
  }

  /**
   * Returns the probe to insert before an instruction that creates an array whose size is known
   * only at run time. For any other instruction the list is empty.
   */
  static InsnList probe(AbstractInsnNode instruction, ProbeCalls probes) {
    if (instruction instanceof MultiANewArrayInsnNode arrays) {
      return probes.newArrays(
          arrays.dims,
          MeteringCosts.elementBytes(Type.getType(arrays.desc.substring(arrays.dims))));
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
        ? MeteringCosts.elementBytes(PRIMITIVES.get(primitive.operand - Opcodes.T_BOOLEAN))
        : MeteringCosts.REFERENCE_BYTES;
  }

  /**
   * Returns a new array's length if it is a constant below 128, as for a small table or for
   * varargs.
   */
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
