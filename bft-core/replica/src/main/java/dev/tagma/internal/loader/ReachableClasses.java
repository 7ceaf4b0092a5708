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
 * The set of classes that a service needs, as far as its class files show.
 *
 * <p>In the application's own classes, the search follows every static initializer and instance
 * method, and every static method that is called. A library may have optional dependencies, so in
 * its classes the search follows only what is certain to be needed: their supertypes, and what
 * their static initializers use before the first branch or try block.
 */
final class ReachableClasses {
  /**
   * Matches the packages into which build tools relocate a library. Such a package lies under the
   * application's packages, but is not the application's code.
   */
  private static final Pattern RELOCATED =
      Pattern.compile("\\.(shaded?|shadow|relocated|repackaged)\\.");

  private record PendingMethod(ClassNode type, MethodNode method) {}

  private final ResourceFinder resources;
  private final Predicate<String> isApplication;
  private final Set<String> seen = new HashSet<>();
  private final Map<String, ClassNode> found = new TreeMap<>();
  private final Map<String, String> missing = new TreeMap<>();
  private final Set<MethodNode> reachedMethods = new HashSet<>();
  private final Deque<PendingMethod> pendingMethods = new ArrayDeque<>();

  /**
   * Finds the classes that a service needs, and tells the application's classes from libraries with
   * {@link #isInApplication}.
   */
  ReachableClasses(ResourceFinder resources, String serviceClass) {
    this(resources, serviceClass, name -> isInApplication(serviceClass, name));
  }

  ReachableClasses(ResourceFinder resources, String serviceClass, Predicate<String> isApplication) {
    this.resources = resources;
    this.isApplication = isApplication;
    reachClass(serviceClass, serviceClass);
    while (!pendingMethods.isEmpty()) {
      scanMethod(pendingMethods.remove());
    }
  }

  /**
   * Returns whether a class belongs to the service's application, judging by the first two parts of
   * its package name. For the service {@code com.acme.bank.Ledger}, that is every class under
   * {@code com.acme}, except relocated libraries.
   */
  static boolean isInApplication(String serviceClass, String name) {
    List<String> packageRoot = packageRoot(serviceClass);
    return name.equals(serviceClass)
        || (packageRoot(name).stream().limit(packageRoot.size()).toList().equals(packageRoot)
            && !RELOCATED.matcher(name).find());
  }

  Set<String> names() {
    return found.keySet();
  }

  Collection<ClassNode> applicationClasses() {
    return found.values().stream()
        .filter(type -> isApplication.test(nameOf(type)))
        .toList();
  }

  /**
   * Returns the needed classes that are neither shared with Tagma nor in the resources. Each name
   * maps to the name of a class that refers to it.
   */
  Map<String, String> missing() {
    return missing;
  }

  static String nameOf(ClassNode type) {
    return type.name.replace('/', '.');
  }

  private static List<String> packageRoot(String className) {
    return Stream.of(ServiceClassLoader.packageOf(className).split("\\.", -1))
        .limit(2)
        .toList();
  }

  private void reachClass(String name, String referrer) {
    if (!seen.add(name) || ServiceClassLoader.findSharedClass(name).isPresent()) {
      return;
    }
    Optional<byte[]> classFile = resources.classFile(name);
    if (classFile.isEmpty()) {
      missing.put(name, referrer);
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

  private void reachType(Type type, String referrer) {
    Type element = type.getSort() == Type.ARRAY ? type.getElementType() : type;
    if (element.getSort() == Type.OBJECT) {
      reachClass(element.getClassName(), referrer);
    }
  }

  private void reachMember(String owner, String name, String descriptor, String referrer) {
    reachType(Type.getObjectType(owner), referrer);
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
      pendingMethods.add(new PendingMethod(type, method));
    }
  }

  /** Visits every class and method that a method's instructions refer to. */
  private void scanMethod(PendingMethod code) {
    String referrer = nameOf(code.type());
    boolean isLibrary = !isApplication.test(referrer);
    for (AbstractInsnNode instruction : code.method().instructions) {
      if (isLibrary && endsUnconditionalCode(code.method(), instruction)) {
        return;
      }
      if (instruction instanceof MethodInsnNode call) {
        reachMember(call.owner, call.name, call.desc, referrer);
      } else if (instruction instanceof FieldInsnNode field) {
        reachType(Type.getObjectType(field.owner), referrer);
      } else if (instruction instanceof TypeInsnNode typed) {
        reachType(Type.getObjectType(typed.desc), referrer);
      } else if (instruction instanceof MultiANewArrayInsnNode arrays) {
        reachType(Type.getType(arrays.desc), referrer);
      } else if (instruction instanceof LdcInsnNode constant) {
        reachConstant(constant.cst, referrer);
      } else if (instruction instanceof InvokeDynamicInsnNode dynamic && !isLibrary) {
        reachType(Type.getReturnType(dynamic.desc), referrer);
        Stream.of(dynamic.bsmArgs).forEach(argument -> reachConstant(argument, referrer));
      }
    }
  }

  private void reachConstant(Object constant, String referrer) {
    if (constant instanceof Type type) {
      reachType(type, referrer);
    } else if (constant instanceof Handle handle) {
      reachMember(handle.getOwner(), handle.getName(), handle.getDesc(), referrer);
    }
  }

  /**
   * Returns whether an instruction is a branch or begins a try block, so that the code after it may
   * not run or may be allowed to fail.
   */
  private static boolean endsUnconditionalCode(MethodNode method, AbstractInsnNode instruction) {
    return instruction instanceof JumpInsnNode
        || instruction.getOpcode() == Opcodes.TABLESWITCH
        || instruction.getOpcode() == Opcodes.LOOKUPSWITCH
        || method.tryCatchBlocks.stream().anyMatch(range -> range.start.equals(instruction));
  }
}
