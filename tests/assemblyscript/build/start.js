import binaryen from "assemblyscript/binaryen";

/**
 * AssemblyScript sets up its heap in a start function, which the ABI forbids. The engine calls
 * `chargebook_alloc` first on every instance, so the setup can run there instead.
 *
 * @param {binaryen.Module} module
 * @returns {void}
 */
export function initializeOnAlloc(module) {
  const { i32, none } = binaryen;
  const [initialize, alloc] = ["initialize", "chargebook_alloc"].map((name) => {
    const target = binaryen.getExportInfo(module.getExport(name)).value;
    module.removeExport(name);
    return target;
  });
  const steps = [
    module.call(initialize, [], none),
    module.call(alloc, [module.local.get(0, i32)], i32),
  ];
  module.addFunction("initialize_and_alloc", i32, i32, [], module.block(null, steps, i32));
  module.addFunctionExport("initialize_and_alloc", "chargebook_alloc");
}
