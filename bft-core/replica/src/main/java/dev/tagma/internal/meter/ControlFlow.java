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

/**
 * The basic blocks, loops and exception handlers of a method, as it was before any probe was
 * inserted.
 */
final class ControlFlow {
  /** How control can enter a basic block, which decides the probes that the block gets. */
  enum EntryKind {
    /** The block is the method's first, or is entered only from earlier code. */
    FORWARD,
    /** The block is the target of a backward jump. Every loop has such a block. */
    LOOP,
    /**
     * The block begins an exception handler that is neither {@code CLEANUP} nor
     * {@code MONITOR_EXIT}.
     */
    HANDLER,
    /**
     * The block handles all exceptions, has no branches, and ends by throwing, like a simple
     * {@code finally}. It cannot loop, so it may run even in a stopped call.
     */
    CLEANUP,
    /**
     * The block handles all exceptions, and only releases the monitor of a {@code synchronized}
     * statement and throws again.
     */
    MONITOR_EXIT
  }

  /** A basic block: instructions that run one after the other, unless one of them throws. */
  record BasicBlock(EntryKind entry, List<AbstractInsnNode> instructions) {
    AbstractInsnNode first() {
      return instructions.get(0);
    }
  }

  private final List<AbstractInsnNode> instructions = new ArrayList<>();

  /**
   * The index of each node in {@code instructions}. A label, frame or line number has the index of
   * the instruction that follows it.
   */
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

  List<BasicBlock> blocks() {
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
    List<BasicBlock> blocks = new ArrayList<>();
    int start = 0;
    for (int end = 1; end <= instructions.size(); end++) {
      if (starts.contains(end)) {
        List<AbstractInsnNode> code = instructions.subList(start, end);
        blocks.add(new BasicBlock(entryKind(code, loops.contains(start)), code));
        start = end;
      }
    }
    return blocks;
  }

  AbstractInsnNode instructionAt(LabelNode label) {
    return instructions.get(position(label));
  }

  /**
   * Returns whether a try range covers an instruction, and has its handler at or before that
   * instruction. An exception there jumps backward, and so can form a loop.
   */
  boolean throwsBackward(TryCatchBlockNode range, AbstractInsnNode instruction) {
    int at = position(instruction);
    return position(range.start) <= at && at < position(range.end) && position(range.handler) <= at;
  }

  static boolean isReturn(AbstractInsnNode instruction) {
    return instruction.getOpcode() >= Opcodes.IRETURN && instruction.getOpcode() <= Opcodes.RETURN;
  }

  private EntryKind entryKind(List<AbstractInsnNode> code, boolean isLoop) {
    List<TryCatchBlockNode> handled = ranges.stream()
        .filter(range -> position(range.handler) == position(code.get(0)))
        .toList();
    if (handled.isEmpty()) {
      return isLoop ? EntryKind.LOOP : EntryKind.FORWARD;
    }
    if (code.get(code.size() - 1).getOpcode() != Opcodes.ATHROW
        || handled.stream().anyMatch(range -> range.type != null)) {
      return EntryKind.HANDLER;
    }
    List<Integer> effects = code.stream()
        .map(AbstractInsnNode::getOpcode)
        .filter(opcode -> opcode != Opcodes.ALOAD && opcode != Opcodes.ASTORE)
        .toList();
    if (effects.equals(List.of(Opcodes.MONITOREXIT, Opcodes.ATHROW))) {
      return EntryKind.MONITOR_EXIT;
    }
    boolean mayRepeat = code.stream()
        .filter(instruction -> instruction.getOpcode() != Opcodes.ASTORE)
        .anyMatch(
            instruction -> ranges.stream().anyMatch(range -> throwsBackward(range, instruction)));
    return mayRepeat ? EntryKind.HANDLER : EntryKind.CLEANUP;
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
