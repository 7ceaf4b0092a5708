package dev.tagma.internal.meter;

import static java.util.Objects.requireNonNull;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Stream;
import org.objectweb.asm.Opcodes;
import org.objectweb.asm.tree.AbstractInsnNode;
import org.objectweb.asm.tree.JumpInsnNode;
import org.objectweb.asm.tree.LabelNode;
import org.objectweb.asm.tree.LookupSwitchInsnNode;
import org.objectweb.asm.tree.MethodNode;
import org.objectweb.asm.tree.TableSwitchInsnNode;
import org.objectweb.asm.tree.TryCatchBlockNode;

/** The basic blocks, loops and exception handlers of a method, as it was before any probe. */
final class ControlFlow {
  /** How control comes to a basic block. */
  enum Entry {
    /** Only from earlier code, or as the method's first block. */
    FORWARD,
    /** By a backward jump too. Every loop has such a block. */
    LOOP,
    /** By an exception. */
    HANDLER,
    /** By any exception, as a {@code finally} without branches, which ends by throwing. */
    CLEANUP,
    /** By any exception, to do nothing but leave a {@code synchronized} block and throw. */
    MONITOR_EXIT
  }

  /** Instructions that run one after the other, unless one throws. */
  record Block(Entry entry, List<AbstractInsnNode> instructions) {
    AbstractInsnNode first() {
      return instructions.get(0);
    }
  }

  private final List<AbstractInsnNode> instructions = new ArrayList<>();

  /** The index of each instruction. A label has that of the instruction after it. */
  private final Map<AbstractInsnNode, Integer> positions = new HashMap<>();

  private final List<TryCatchBlockNode> ranges;

  ControlFlow(MethodNode method) {
    ranges = List.copyOf(method.tryCatchBlocks);
    for (AbstractInsnNode node : method.instructions) {
      positions.put(node, instructions.size());
      if (node.getOpcode() >= 0) {
        instructions.add(node);
      }
    }
  }

  List<Block> blocks() {
    Set<Integer> starts = new HashSet<>(Set.of(instructions.size()));
    Set<Integer> loops = new HashSet<>();
    ranges.forEach(range -> starts.add(position(range.handler)));
    for (AbstractInsnNode instruction : instructions) {
      for (LabelNode target : targets(instruction)) {
        starts.add(position(instruction) + 1);
        starts.add(position(target));
        if (position(target) <= position(instruction)) {
          loops.add(position(target));
        }
      }
      if (instruction.getOpcode() == Opcodes.ATHROW || isReturn(instruction)) {
        starts.add(position(instruction) + 1);
      }
    }
    List<Block> blocks = new ArrayList<>();
    int start = 0;
    for (int end = 1; end <= instructions.size(); end++) {
      if (starts.contains(end)) {
        List<AbstractInsnNode> code = instructions.subList(start, end);
        blocks.add(new Block(entry(code, loops.contains(start)), code));
        start = end;
      }
    }
    return blocks;
  }

  AbstractInsnNode instructionAt(LabelNode label) {
    return instructions.get(position(label));
  }

  /** Returns whether a try range sends an instruction's exceptions back, which can form a loop. */
  boolean throwsBackward(TryCatchBlockNode range, AbstractInsnNode instruction) {
    int at = position(instruction);
    return position(range.start) <= at && at < position(range.end) && position(range.handler) <= at;
  }

  static boolean isReturn(AbstractInsnNode instruction) {
    return instruction.getOpcode() >= Opcodes.IRETURN && instruction.getOpcode() <= Opcodes.RETURN;
  }

  private Entry entry(List<AbstractInsnNode> code, boolean isLoop) {
    List<TryCatchBlockNode> handled = ranges.stream()
        .filter(range -> position(range.handler) == position(code.get(0)))
        .toList();
    if (handled.isEmpty()) {
      return isLoop ? Entry.LOOP : Entry.FORWARD;
    }
    if (code.get(code.size() - 1).getOpcode() != Opcodes.ATHROW
        || handled.stream().anyMatch(range -> range.type != null)) {
      return Entry.HANDLER;
    }
    List<Integer> effects = code.stream()
        .map(AbstractInsnNode::getOpcode)
        .filter(opcode -> opcode != Opcodes.ALOAD && opcode != Opcodes.ASTORE)
        .toList();
    if (effects.equals(List.of(Opcodes.MONITOREXIT, Opcodes.ATHROW))) {
      return Entry.MONITOR_EXIT;
    }
    boolean mayRepeat = code.stream()
        .filter(instruction -> instruction.getOpcode() != Opcodes.ASTORE)
        .anyMatch(
            instruction -> ranges.stream().anyMatch(range -> throwsBackward(range, instruction)));
    return mayRepeat ? Entry.HANDLER : Entry.CLEANUP;
  }

  private int position(AbstractInsnNode node) {
    return requireNonNull(positions.get(node));
  }

  private static List<LabelNode> targets(AbstractInsnNode instruction) {
    if (instruction instanceof JumpInsnNode jump) {
      return List.of(jump.label);
    }
    if (instruction instanceof TableSwitchInsnNode table) {
      return Stream.concat(Stream.of(table.dflt), table.labels.stream()).toList();
    }
    if (instruction instanceof LookupSwitchInsnNode lookup) {
      return Stream.concat(Stream.of(lookup.dflt), lookup.labels.stream()).toList();
    }
    return List.of();
  }
}
