package dev.tagma.internal.loader;

import java.util.ArrayDeque;
import java.util.Collection;
import java.util.Deque;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;
import java.util.function.Predicate;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.objectweb.asm.ClassReader;
import org.objectweb.asm.Handle;
import org.objectweb.asm.Opcodes;
import org.objectweb.asm.Type;
import org.objectweb.asm.tree.AbstractInsnNode;
import org.objectweb.asm.tree.ClassNode;
import org.objectweb.asm.tree.FieldInsnNode;
import org.objectweb.asm.tree.InvokeDynamicInsnNode;
import org.objectweb.asm.tree.JumpInsnNode;
import org.objectweb.asm.tree.LdcInsnNode;
import org.objectweb.asm.tree.MethodInsnNode;
import org.objectweb.asm.tree.MethodNode;
import org.objectweb.asm.tree.MultiANewArrayInsnNode;
import org.objectweb.asm.tree.TypeInsnNode;

/**
 * The classes that a service needs, as far as its class files show.
 *
 * <p>In the application's classes, every instance method counts, and every static method that is
 * called. A library may have optional dependencies, so only what its classes are sure to need
 * counts: their supertypes, and what their static initializers use before any branch or try block.
 */
final class ReachableClasses {
  /** Where build tools move a library to, inside the application's packages. */
  private static final Pattern RELOCATED =
      Pattern.compile("\\.(shaded?|shadow|relocated|repackaged)\\.");

  private record Code(ClassNode type, MethodNode method) {}

  private final Resources resources;
  private final Predicate<String> isApplication;
  private final Set<String> seen = new HashSet<>();
  private final Map<String, ClassNode> found = new TreeMap<>();
  private final Map<String, String> missing = new TreeMap<>();
  private final Set<MethodNode> reachedMethods = new HashSet<>();
  private final Deque<Code> unread = new ArrayDeque<>();

  /** Finds them, with the application's classes told from libraries by their names. */
  ReachableClasses(Resources resources, String serviceClass) {
    this(resources, serviceClass, name -> isBeside(serviceClass, name));
  }

  ReachableClasses(Resources resources, String serviceClass, Predicate<String> isApplication) {
    this.resources = resources;
    this.isApplication = isApplication;
    reachClass(serviceClass, serviceClass);
    while (!unread.isEmpty()) {
      read(unread.remove());
    }
  }

  /**
   * Returns whether a class is of the service's application by its name: for
   * {@code com.acme.bank.Ledger}, whether it is under {@code com.acme}.
   */
  static boolean isBeside(String serviceClass, String name) {
    List<String> root = root(serviceClass);
    return name.equals(serviceClass)
        || (root(name).stream().limit(root.size()).toList().equals(root)
            && !RELOCATED.matcher(name).find());
  }

  Set<String> names() {
    return found.keySet();
  }

  Collection<ClassNode> ofApplication() {
    return found.values().stream()
        .filter(type -> isApplication.test(nameOf(type)))
        .toList();
  }

  /**
   * Returns the classes that are neither shared nor in the resources, each with one that uses it.
   */
  Map<String, String> missing() {
    return missing;
  }

  static String nameOf(ClassNode type) {
    return type.name.replace('/', '.');
  }

  private static List<String> root(String className) {
    return Stream.of(ServiceClassLoader.packageOf(className).split("\\.", -1))
        .limit(2)
        .toList();
  }

  private void reachClass(String name, String user) {
    if (!seen.add(name) || ServiceClassLoader.shared(name).isPresent()) {
      return;
    }
    Optional<byte[]> classFile = resources.classFile(name);
    if (classFile.isEmpty()) {
      missing.put(name, user);
      return;
    }
    ClassNode type = new ClassNode();
    try {
      new ClassReader(classFile.get()).accept(type, ClassReader.SKIP_DEBUG);
    } catch (RuntimeException e) {
      throw new ClassFormatError("the class file of " + name + " cannot be read: " + e);
    }
    found.put(name, type);
    Stream.concat(Stream.ofNullable(type.superName), type.interfaces.stream())
        .forEach(supertype -> reachType(Type.getObjectType(supertype), name));
    for (MethodNode method : type.methods) {
      if (method.name.equals("<clinit>")
          || (isApplication.test(name) && (method.access & Opcodes.ACC_STATIC) == 0)) {
        reachMethod(type, method);
      }
    }
  }

  private void reachType(Type type, String user) {
    Type element = type.getSort() == Type.ARRAY ? type.getElementType() : type;
    if (element.getSort() == Type.OBJECT) {
      reachClass(element.getClassName(), user);
    }
  }

  private void reachMember(String owner, String name, String descriptor, String user) {
    reachType(Type.getObjectType(owner), user);
    // A static method may be called through a subclass of the class that declares it.
    for (ClassNode type = found.get(owner.replace('/', '.'));
        type != null && isApplication.test(nameOf(type));
        type = found.get(String.valueOf(type.superName).replace('/', '.'))) {
      for (MethodNode method : type.methods) {
        if (method.name.equals(name) && method.desc.equals(descriptor)) {
          reachMethod(type, method);
        }
      }
    }
  }

  private void reachMethod(ClassNode type, MethodNode method) {
    if (reachedMethods.add(method)) {
      unread.add(new Code(type, method));
    }
  }

  private void read(Code code) {
    String user = nameOf(code.type());
    boolean isLibrary = !isApplication.test(user);
    for (AbstractInsnNode instruction : code.method().instructions) {
      if (isLibrary && endsCertainCode(code.method(), instruction)) {
        return;
      }
      if (instruction instanceof MethodInsnNode call) {
        reachMember(call.owner, call.name, call.desc, user);
      } else if (instruction instanceof FieldInsnNode field) {
        reachType(Type.getObjectType(field.owner), user);
      } else if (instruction instanceof TypeInsnNode typed) {
        reachType(Type.getObjectType(typed.desc), user);
      } else if (instruction instanceof MultiANewArrayInsnNode arrays) {
        reachType(Type.getType(arrays.desc), user);
      } else if (instruction instanceof LdcInsnNode constant) {
        reachConstant(constant.cst, user);
      } else if (instruction instanceof InvokeDynamicInsnNode dynamic && !isLibrary) {
        reachType(Type.getReturnType(dynamic.desc), user);
        Stream.of(dynamic.bsmArgs).forEach(argument -> reachConstant(argument, user));
      }
    }
  }

  private void reachConstant(Object constant, String user) {
    if (constant instanceof Type type) {
      reachType(type, user);
    } else if (constant instanceof Handle handle) {
      reachMember(handle.getOwner(), handle.getName(), handle.getDesc(), user);
    }
  }

  private static boolean endsCertainCode(MethodNode method, AbstractInsnNode instruction) {
    return instruction instanceof JumpInsnNode
        || instruction.getOpcode() == Opcodes.TABLESWITCH
        || instruction.getOpcode() == Opcodes.LOOKUPSWITCH
        || method.tryCatchBlocks.stream().anyMatch(range -> range.start.equals(instruction));
  }
}
