// Loads a structured report with OHIF's own loader, and prints the annotations that it would draw.
// Only what surrounds the loader is a stand-in: the viewer's services, and Cornerstone's canvas.

const fs = require("node:fs");
const Module = require("node:module");
const dcmjs = require("dcmjs");

/** The object, in which any other property is a function that does nothing, and so on. */
const lenient = (known = {}) =>
  new Proxy(() => {}, { get: (_, name) => (name in known ? known[name] : name === "then" ? undefined : lenient()) });

const drawn = [];
const text = { TEXT_ANNOTATION_POSITION: {}, COMMENT_CODE: {}, CodeScheme: { codeValues: {} } };
const peers = {
  "@ohif/core": lenient({ classes: lenient({ MetadataProvider: { getUIDsFromImageID: (id) => ({ SOPInstanceUID: id }) } }), utils: lenient({ sortDisplaySetsCopy: (sets) => sets, sopClassDictionary: { Comprehensive3DSR: "3D" } }) }),
  "@cornerstonejs/adapters": lenient({ adaptersSR: lenient({ Cornerstone3D: lenient(text) }) }),
  "@cornerstonejs/core": lenient({ utilities: lenient({ imageToWorldCoords: (_, point) => [...point] }) }),
  "@cornerstonejs/tools": lenient({ AnnotationTool: class {}, annotation: lenient({ state: { addAnnotation: (one) => drawn.push(one.data) } }) }),
};
const load = Module._load;
Module._load = (name, ...rest) => peers[name] ?? (/^(@|gl-matrix)/.test(name) ? lenient() : load(name, ...rest));
globalThis.self = globalThis.window = globalThis;
const extension = require("./node_modules/package/dist/ohif-extension-cornerstone-dicom-sr.umd.js");

const file = new Uint8Array(fs.readFileSync(process.argv[2]));
const report = dcmjs.data.DicomMetaDictionary.naturalizeDataset(dcmjs.data.DicomMessage.readFile(file.buffer).dict);
const films = report.CurrentRequestedProcedureEvidenceSequence[0].ReferencedSeriesSequence[0].ReferencedSOPSequence;
const services = lenient({ displaySetService: lenient({ activeDisplaySets: [{}] }) });
const source = { getImageIdsForDisplaySet: () => films.map((film) => film.ReferencedSOPInstanceUID) };
const [handler] = (extension.default ?? extension).getSopClassHandlerModule({
  servicesManager: { services },
  extensionManager: { getDataSources: () => [source] },
});
const [displaySet] = handler.getDisplaySetsFromSeries([report]);
displaySet.load().then(() => {
  console.log(JSON.stringify(drawn.reverse().map(({ label, handles }) => ({ label, points: handles.points }))));
});
