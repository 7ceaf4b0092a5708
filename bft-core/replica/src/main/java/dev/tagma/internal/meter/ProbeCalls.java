package dev.tagma.internal.meter;

import java.lang.reflect.Method;
import java.util.Map;
import java.util.Objects;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.objectweb.asm.Opcodes;
import org.objectweb.asm.Type;
import org.objectweb.asm.tree.AbstractInsnNode;
import org.objectweb.asm.tree.InsnList;
import org.objectweb.asm.tree.InsnNode;
import org.objectweb.asm.tree.IntInsnNode;
import org.objectweb.asm.tree.LdcInsnNode;
import org.objectweb.asm.tree.MethodInsnNode;
import org.objectweb.asm.tree.VarInsnNode;

/**
 * A builder of the instruction sequences with which one method calls {@link Probes}. It finds each
 * probe by its name.
 *
 * @param meterSlot the first local variable that the original method does not use. That variable
 *     holds the meter, the next one holds the caller's depth, and later ones are scratch space
 */
record ProbeCalls(int meterSlot) {
  private static final Map<String, String> DESCRIPTORS = Stream.of(
          Probes.class.getDeclaredMethods())
      .collect(Collectors.toMap(Method::getName, Type::getMethodDescriptor));

  /**
   * Returns the method's prologue, which stores the meter that the named probe returns, and the
   * caller's depth, in their two local variables.
   */
  InsnList prologue(String probe) {
    return list(
        call(probe),
        new InsnNode(Opcodes.DUP),
        new VarInsnNode(Opcodes.ASTORE, meterSlot),
        call("enter"),
        new VarInsnNode(Opcodes.ISTORE, meterSlot + 1));
  }

  /** Returns a call of a probe whose last argument is the meter. */
  InsnList withMeter(String probe) {
    return list(new VarInsnNode(Opcodes.ALOAD, meterSlot), call(probe));
  }

  /** Returns a call of a probe whose last arguments are the meter and the caller's depth. */
  InsnList withDepth(String probe) {
    return list(
        new VarInsnNode(Opcodes.ALOAD, meterSlot),
        new VarInsnNode(Opcodes.ILOAD, meterSlot + 1),
        call(probe));
  }

  /** Returns a call of a probe whose last arguments are the meter and a constant amount. */
  InsnList withAmount(String probe, int amount) {
    return list(new VarInsnNode(Opcodes.ALOAD, meterSlot), push(amount), call(probe));
  }

  /**
   * Makes a call of a probe pass a copy of the value on top of the operand stack as its first
   * argument. The value itself stays on the stack.
   */
  static InsnList onTopOfStack(InsnList probe) {
    probe.insert(new InsnNode(Opcodes.DUP));
    return probe;
  }

  /**
   * Returns a call of {@link Probes#newArrays} with the array lengths that are on the operand
   * stack. The lengths are on the stack again afterwards.
   */
  InsnList newArrays(int dimensions, int elementBytes) {
    int scratch = meterSlot + 2;
    InsnList code = new InsnList();
    for (int i = dimensions - 1; i >= 0; i--) {
      code.add(new VarInsnNode(Opcodes.ISTORE, scratch + i));
    }
    code.add(list(push(dimensions), new IntInsnNode(Opcodes.NEWARRAY, Opcodes.T_INT)));
    for (int i = 0; i < dimensions; i++) {
      code.add(list(
          new InsnNode(Opcodes.DUP),
          push(i),
          new VarInsnNode(Opcodes.ILOAD, scratch + i),
          new InsnNode(Opcodes.IASTORE)));
    }
    code.add(withAmount("newArrays", elementBytes));
    for (int i = 0; i < dimensions; i++) {
      code.add(new VarInsnNode(Opcodes.ILOAD, scratch + i));
    }
    return code;
  }

  static InsnList list(AbstractInsnNode... instructions) {
    InsnList code = new InsnList();
    Stream.of(instructions).forEach(code::add);
    return code;
  }

  private static AbstractInsnNode push(int value) {
    return value <= Short.MAX_VALUE
        ? new IntInsnNode(Opcodes.SIPUSH, value)
        : new LdcInsnNode(value);
  }

  private static MethodInsnNode call(String probe) {
    return new MethodInsnNode(
        Opcodes.INVOKESTATIC,
        Type.getInternalName(Probes.class),
        probe,
        Objects.requireNonNull(DESCRIPTORS.get(probe), probe));
  }
}
