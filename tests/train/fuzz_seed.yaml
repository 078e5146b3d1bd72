model:
  type_map: [Cu, Ag]
  descriptor:
    type: hybrid
    list:
      - {type: se_atten_v2, sel: "auto:1.2", neuron: [4, 8], attn_layer: 1, attn: 5}
      - {type: se_e3, sel: [4, 4], rcut: 3, exclude_types: [[0, 1]]}
  fitting_net: {neuron: [6], atom_ener: [null, -1.5], trainable: [true, false]}
learning_rate: {type: cosine, warmup_steps: 2}
loss: {use_huber: true, huber_delta: [0.1, 0.2, 0.3]}
training:
  training_data: {systems: data, batch_size: "mixed:3", sys_probs: [-1]}
  numb_steps: 10
